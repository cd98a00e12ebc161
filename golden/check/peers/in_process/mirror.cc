#include "golden/check/peers/in_process/mirror.h"

#include <algorithm>
#include <vector>

#include "golden/check/peers/in_process/protocol.h"

namespace truestack {
namespace {

// As offsets. The two differ, and `before` may be empty.
AddressRange ChangedPart(std::string_view before, std::string_view now) {
  constexpr size_t kStep = 256;
  AddressRange part = {0, now.size()};
  if (before.empty()) return part;
  const auto is_same = [&](size_t at) { return before.substr(at, kStep) == now.substr(at, kStep); };
  while (is_same(part.start)) part.start += kStep;
  while (is_same(part.end - kStep)) part.end -= kStep;
  return part;
}

}  // namespace

bool PageMirror::IsFromFile(uint64_t page) const {
  const auto next = std::ranges::upper_bound(from_files_, page, {}, &AddressRange::end);
  return next != from_files_.end() && next->start < page + kReplayPageSize;
}

void PageMirror::Update(const Machine& thread, std::span<const AddressRange> in_use,
                        ByteWriter& request) {
  // To refresh a page takes about a tenth as long as to be asked for it.
  constexpr uint64_t kUpdatesToKeep = 32;
  constexpr uint64_t kLongestRun = 64 * kReplayPageSize;
  ++updates_;
  std::vector<uint64_t> wanted;
  for (const AddressRange& range : in_use) {
    for (uint64_t page = range.start & -kReplayPageSize;
         page < range.end && wanted.size() < kMostPagesInMessage; page += kReplayPageSize) {
      if ((wanted.empty() || wanted.back() != page) && !IsFromFile(page)) wanted.push_back(page);
    }
  }
  for (const auto& [address, page] : pages_) {
    if (page.asked != 0 && updates_ - page.asked < kUpdatesToKeep &&
        wanted.size() < kMostPagesInMessage)
      wanted.push_back(address);
  }
  std::ranges::sort(wanted);
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());

  ByteWriter changed(thread.arch().byte_order);
  uint64_t changes = 0;
  for (size_t next = 0; next < wanted.size();) {
    uint64_t size = kReplayPageSize;
    for (size_t last = next + 1;
         last < wanted.size() && wanted[last] == wanted[next] + size && size < kLongestRun; ++last)
      size += kReplayPageSize;
    ByteReader run(thread.Memory(wanted[next], size));
    if (run.remaining() < kReplayPageSize) ++next;
    for (; run.remaining() >= kReplayPageSize; ++next) {
      const Bytes bytes = run.Take(kReplayPageSize);
      const auto [entry, is_new] = pages_.try_emplace(wanted[next]);
      Page& page = entry->second;
      page.updated = updates_;
      if (page.bytes == AsText(bytes)) continue;
      const AddressRange part = ChangedPart(page.bytes, AsText(bytes));
      page.bytes = AsText(bytes);
      changed.U64(wanted[next] + part.start).U64(is_new ? 0 : 1).U64(part.end - part.start);
      changed.Append(bytes.subspan(part.start, part.end - part.start));
      ++changes;
    }
  }

  const auto is_stale = [&](const auto& entry) { return entry.second.updated != updates_; };
  request.U64(std::ranges::count_if(pages_, is_stale));
  for (const auto& entry : pages_) {
    if (is_stale(entry)) request.U64(entry.first);
  }
  std::erase_if(pages_, is_stale);
  request.U64(changes).Append(changed.bytes());
}

Bytes PageMirror::Fetch(const Machine& thread, uint64_t page) {
  // The next update must be able to unmap them all.
  if (pages_.size() >= 8 * kMostPagesInMessage) return {};
  const Bytes bytes = thread.Memory(page, kReplayPageSize);
  if (bytes.size() < kReplayPageSize) return {};
  return AsBytes((pages_[page] = {std::string(AsText(bytes)), updates_, updates_}).bytes);
}

}  // namespace truestack
