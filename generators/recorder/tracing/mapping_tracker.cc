#include "generators/recorder/tracing/mapping_tracker.h"

#include <algorithm>
#include <utility>

#include "generators/recorder/tracing/host_mappings.h"

namespace truestack {
namespace {

// The same on every supported architecture.
constexpr uint64_t kProtectExecute = 4;
constexpr uint64_t kMapAnonymous = 0x20;
constexpr int64_t kLastError = -4095;

AddressRange PagesOf(uint64_t address, uint64_t size) { return {address, PageEnd(address + size)}; }

}  // namespace

// Once the pages are free, another thread may map them and tell us before this one returns.
void MappingTracker::BeforeSyscall(const SyscallInProgress& call) {
  const AddressRange pages = PagesOf(call.arguments[0], call.arguments[1]);
  if (call.kind == Syscall::kMunmap && !pages.empty()) space_.files().Unmap(pages);
}

void MappingTracker::AfterSyscall(const Machine& machine, const SyscallInProgress& call,
                                  int64_t result) {
  if (!ChangesMappings(call.kind)) return;
  const bool failed = result < 0 && result >= kLastError;
  const uint64_t address = result & machine.arch().word_mask();
  const AddressRange named = PagesOf(call.arguments[0], call.arguments[1]);
  switch (call.kind) {
    case Syscall::kMunmap:
      return failed ? LookAgainEverywhere() : NoteChange(named, 0);
    case Syscall::kMprotect:
      return NoteChange(named, call.arguments[2]);  // It may have done a part before it failed.
    case Syscall::kMremap: {
      if (failed) return;
      // realloc moves plain memory all the time. Anything else is rare.
      const AddressRange moved = PagesOf(address, call.arguments[2]);
      const bool is_plain = space_.files().In(named).empty() && space_.files().In(moved).empty() &&
                            space_.CodeIn({address, address + kGuestPageSize}).empty();
      if (!is_plain) return LookAgainEverywhere();
      NoteChange(named, 0);
      return NoteChange(moved, 0);
    }
    case Syscall::kChangeMappings:
      return LookAgainEverywhere();
    default:
      if (!failed) AfterMmap(machine, call, address);
  }
}

void MappingTracker::AfterMmap(const Machine& machine, const SyscallInProgress& call,
                               uint64_t address) {
  SyscallArguments arguments = call.arguments;
  for (size_t i = 0; call.kind == Syscall::kOldMmap && i < arguments.size(); ++i)
    arguments[i] = machine.ReadWord(call.arguments[0] + i * machine.arch().word_size).value_or(0);
  const auto [hint, size, protection, flags, fd, offset] = arguments;
  const AddressRange pages = PagesOf(address, size);
  if (flags & kMapAnonymous) {
    space_.files().Unmap(pages);
  } else {
    space_.files().Map(pages, static_cast<int>(fd),
                       call.kind == Syscall::kMmap2 ? offset * kGuestPageSize : offset);
    // A loader may map a file's data after its code has been announced.
    const auto above = announced_.upper_bound(pages.start);
    for (const HostMapping& file : space_.files().In(pages)) {
      if (above != announced_.begin() && std::prev(above)->second.path == file.path)
        LookAgainAt(pages);
    }
  }
  NoteChange(pages, protection);
}

void MappingTracker::NoteChange(AddressRange range, uint64_t protection) {
  space_.NoteChange(range);
  const auto [first, last] = Overlapping(announced_, range, &CodeMapping::range);
  if (first != last || (protection & kProtectExecute)) LookAgainAt(range);
}

void MappingTracker::LookAgainAt(AddressRange range) {
  if (!range.empty()) stale_.insert(range);
}

void MappingTracker::LookAgainEverywhere() {
  space_.files().Forget();
  space_.NoteChange(kEverywhere);
  stale_ = {kEverywhere};
}

MappingTracker::Changes MappingTracker::TakeChanges() {
  Changes changes;
  uint64_t done = 0;
  for (AddressRange range : std::exchange(stale_, {})) {
    if (range.end <= done) continue;
    range = space_.files().WithWholeFiles(range);
    if (const auto [first, last] = Overlapping(announced_, range, &CodeMapping::range);
        first != last) {
      range = range.Hull(first->second.range()).Hull(std::prev(last)->second.range());
    }
    Refresh(range, changes);
    done = range.end;
  }
  return changes;
}

std::vector<CodeMapping> MappingTracker::MappingsIn(AddressRange range) const {
  std::vector<CodeMapping> mappings;
  std::map<uint64_t, AddressRange> code_by_end;
  std::multimap<std::string, AddressRange> images;
  for (const auto& [mapping, image] : space_.CodeIn(range)) {
    mappings.push_back(mapping);
    code_by_end[mapping.end] = mapping.range();
    images.emplace(mapping.path, image);
  }
  if (!with_data_) return mappings;
  for (const HostMapping& file : space_.files().In(range)) {
    const auto [first_image, last_image] = images.equal_range(file.path);
    const auto holds_it = [&](const auto& image) {
      return image.second.Contains(file.range.start);
    };
    if (std::none_of(first_image, last_image, holds_it)) continue;
    const auto add_data = [&](AddressRange part) {
      const CodeMapping data = file.Part(part, /*executable=*/false);
      if (data.end > data.start) mappings.push_back(data);
    };
    // The host joins read-only data to the code beside it.
    uint64_t start = range.start;
    for (auto [code, last] = Overlapping(code_by_end, file.range, std::identity()); code != last;
         ++code) {
      add_data({std::exchange(start, code->second.end), code->second.start});
    }
    add_data({start, range.end});
  }
  return mappings;
}

void MappingTracker::Refresh(AddressRange range, Changes& changes) {
  const auto [first, last] = Overlapping(announced_, range, &CodeMapping::range);
  std::map<uint64_t, CodeMapping> before(first, last);
  announced_.erase(first, last);
  for (const CodeMapping& mapping : MappingsIn(range)) {
    announced_[mapping.end] = mapping;
    if (const auto old = before.find(mapping.end); old != before.end() && old->second == mapping) {
      before.erase(old);
    } else {
      changes.added.push_back(mapping);
    }
  }
  for (const auto& [end, mapping] : before) changes.gone.push_back(mapping);
}

AddressRange MappingTracker::RangeAt(uint64_t address) const {
  const auto [first, last] = Overlapping(announced_, {address, address + 1}, &CodeMapping::range);
  return first == last ? AddressRange() : first->second.range();
}

}  // namespace truestack
