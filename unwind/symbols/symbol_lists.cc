#include "unwind/symbols/symbol_lists.h"

#include <algorithm>
#include <charconv>

#include "unwind/io/text_file.h"

namespace truestack {
namespace {

// kallsyms gives no sizes. Without a bound, the last function would name all that lies beyond it.
constexpr uint64_t kLargestKernelFunction = 128 << 10;

// Both kinds of line are a hex number, a word, and the rest.
struct Line {
  uint64_t address = 0;
  std::string_view word;
  std::string_view rest;
};

[[gnu::flatten]] bool ParseHex(std::string_view word, uint64_t& value) {
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value, 16);
  return error == std::errc() && end == word.end();
}

template <typename Handler>
void ForEachEntry(std::string_view text, Handler handle) {
  ForEachLine(text, [&](std::string_view rest) {
    Line line;
    if (!ParseHex(TakeWord(rest), line.address)) return;
    line.word = TakeWord(rest);
    line.rest = rest;
    if (line.address != 0 && !rest.empty()) handle(line);
  });
}

// The kernel puts a tab before "[MODULE]", which a terminal turns into spaces. A reproducer's names
// are demangled, and so may hold spaces themselves.
std::string_view WithoutModule(std::string_view rest) {
  const size_t last_gap = rest.ends_with(']') ? rest.find_last_of(" \t") : std::string_view::npos;
  if (last_gap == std::string_view::npos || rest[last_gap + 1] != '[') return rest;
  return rest.substr(0, rest.find_last_not_of(" \t", last_gap) + 1);
}

RangeIndex<std::string_view> ParseKallsyms(std::string_view text) {
  std::vector<RangeIndex<std::string_view>::Range> ranges;
  ranges.reserve(std::ranges::count(text, '\n') + 1);
  ForEachEntry(text, [&](const Line& line) {
    if (line.rest.starts_with('$')) return;  // Arm's mapping symbols.
    // Data names nothing, but it ends the function before it.
    const bool is_code = std::string_view("tTwW").find(line.word.front()) != std::string_view::npos;
    const uint64_t size = is_code ? std::min(kLargestKernelFunction, ~line.address) : 0;
    if (!is_code && !ranges.empty() && ranges.back().start == line.address) return;
    ranges.push_back({line.address, line.address + size, WithoutModule(line.rest)});
  });
  return RangeIndex<std::string_view>(std::move(ranges));
}

// The size of the first lines, if their addresses are as wide as each other and in order, and the
// next line's is higher. Otherwise 0. Such addresses compare as text.
size_t SizeOfSortedPart(std::string_view text) {
  constexpr size_t kUsualSize = 4096;
  constexpr size_t kWidest = 17;
  const size_t width = text.substr(0, kWidest).find(' ') + 1;
  std::string_view last = text.substr(0, width);
  for (size_t at = 0; width > 1 && (at = text.find('\n', at) + 1) != 0;) {
    const std::string_view address = text.substr(at, width);
    if (address.size() < width || !address.ends_with(' ') || address < last) break;
    if (at >= kUsualSize && address != last) return at;
    last = address;
  }
  return 0;
}

}  // namespace

const Kallsyms::Functions& Kallsyms::Part::Parsed() const {
  return functions ? *functions : functions.emplace(ParseKallsyms(text));
}

Kallsyms::Kallsyms(std::string text) : text_(std::move(text)) {
  std::string_view rest = text_;
  for (const bool has_plain_lines = rest.find('\r') == std::string_view::npos; has_plain_lines;) {
    const std::string_view part = rest.substr(0, SizeOfSortedPart(rest));
    uint64_t start = 0;
    if (!ParseHex(part.substr(0, part.find(' ')), start) ||
        (!sorted_parts_.empty() && start <= sorted_parts_.back().start)) {
      break;
    }
    sorted_parts_.push_back({start, part});
    rest.remove_prefix(part.size());
  }
  others_ = ParseKallsyms(rest);
  empty_ = others_.empty() && std::ranges::all_of(sorted_parts_, [](const Part& part) {
             return part.Parsed().empty();
           });
}

std::optional<uint64_t> Kallsyms::AddressOf(const std::string& symbol) const {
  std::optional<uint64_t> address;
  // Only the lines that mention it are parsed.
  const std::string_view text = text_;
  for (size_t at = 0; !address && (at = text.find(symbol, at)) < text.size();) {
    const size_t start = text.find_last_of("\r\n", at) + 1;
    at = std::max(text.find_first_of("\r\n", at), at + 1);
    ForEachEntry(text.substr(start, at - start), [&](const Line& line) {
      if (line.rest == symbol) address = line.address;
    });
  }
  return address;
}

std::optional<FrameName> Kallsyms::Find(uint64_t address) const {
  const Functions::Range* function = nullptr;
  for (auto after = std::ranges::upper_bound(sorted_parts_, address, {}, &Part::start);
       function == nullptr && after != sorted_parts_.begin(); --after) {
    function = after[-1].Parsed().LastUpTo(address);
    if (address - after[-1].start > kLargestKernelFunction) break;
  }
  const Functions::Range* other = others_.LastUpTo(address);
  if (function == nullptr || (other != nullptr && other->start >= function->start))
    function = other;
  if (function == nullptr || address >= function->end) return std::nullopt;
  return FrameName{function->value, address - function->start};
}

JitMap::JitMap(std::string text) : text_(std::move(text)) {
  ForEachEntry(text_, [&](const Line& line) {
    uint64_t size = 0;
    if (ParseHex(line.word, size) && line.address + size > line.address)
      Add(line.address, line.address + size, line.rest);
  });
}

void JitMap::Add(uint64_t start, uint64_t end, std::string_view name) {
  for (auto next = by_end_.upper_bound(start); next != by_end_.end() && next->second.start < end;) {
    const auto [old_end, old] = *next;
    next = by_end_.erase(next);
    if (old.start < start) by_end_[start] = old;
    if (old_end > end) by_end_[old_end] = {end, old.entry, old.name};
  }
  by_end_[end] = {start, start, name};
}

std::optional<FrameName> JitMap::Find(uint64_t address) const {
  const auto found = by_end_.upper_bound(address);
  if (found == by_end_.end() || found->second.start > address) return std::nullopt;
  return FrameName{found->second.name, address - found->second.entry};
}

}  // namespace truestack
