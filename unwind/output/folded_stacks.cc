#include "unwind/output/folded_stacks.h"

#include <algorithm>

#include "tools/libraries/status_macros.h"
#include "unwind/arch/byte_writer.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

std::string FoldedName(std::string_view name) {
  std::string text = Printable(name);
  std::replace(text.begin(), text.end(), ';', ':');
  // flamegraph.pl would read a number at the end of a stack as a second count.
  const size_t last = text.find_last_not_of("0123456789.");
  if (last != std::string::npos && text[last] == ' ') text[last] = '_';
  return text;
}

struct Line {
  std::string_view ranks;  // Of its names, big-endian, so that lines compare as bytes.
  uint64_t count;
};

}  // namespace

std::string FoldedStacks::CodeOf(std::string_view name) {
  std::string text = FoldedName(name);
  const std::lock_guard lock(mutex_);
  const uint32_t number = numbers_.try_emplace(std::move(text), numbers_.size()).first->second;
  return std::string(AsText(ByteWriter().U32(number).bytes()));
}

FoldedStacks::Counts& FoldedStacks::NewCounts() {
  const std::lock_guard lock(mutex_);
  return counts_.emplace_back();
}

absl::Status FoldedStacks::Write(TextOutput& out) {
  std::vector<std::pair<std::string_view, uint32_t>> names(numbers_.begin(), numbers_.end());
  std::ranges::sort(names);
  std::vector<uint32_t> rank_of(names.size());
  for (uint32_t rank = 0; rank < names.size(); ++rank)
    rank_of[names[rank].second] = InByteOrder(rank, std::endian::big);

  std::deque<std::string> stacks;
  std::vector<Line> lines;
  for (Counts& counts : counts_) {
    for (auto next = counts.begin(); next != counts.end();) {
      auto entry = counts.extract(next++);
      std::string& stack = stacks.emplace_back(std::move(entry.key()));
      for (ByteReader in(AsBytes(stack)); !in.done();) {
        char* code = &stack[in.position()];
        std::memcpy(code, &rank_of[in.U32()], sizeof(uint32_t));
      }
      lines.push_back({stack, entry.mapped()});
    }
  }
  std::ranges::sort(lines, {}, &Line::ranks);

  // Counts of different events must not add up, so each then has a root of its own.
  const bool has_one_event = lines.empty() || lines.back().ranks.starts_with(
                                                  lines.front().ranks.substr(0, sizeof(uint32_t)));
  for (auto line = lines.begin(); line != lines.end();) {
    const std::string_view ranks = line->ranks;
    uint64_t count = 0;
    for (; line != lines.end() && line->ranks == ranks; ++line) count += line->count;
    ByteReader in(AsBytes(ranks), std::endian::big);
    if (has_one_event) in.U32();
    while (!in.done()) out.text().append(names[in.U32()].first) += ';';
    out.text().back() = ' ';
    out.text().append(std::to_string(count)) += '\n';
    RETURN_IF_ERROR(out.FlushIfFull());
  }
  return absl::OkStatus();
}

}  // namespace truestack
