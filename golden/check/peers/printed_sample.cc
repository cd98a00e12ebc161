#include "golden/check/peers/printed_sample.h"

#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

namespace truestack {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kInlined = "inlined";
constexpr std::string_view kBlanks = " \t";

absl::Status Malformed(const char* why) { return absl::InvalidArgumentError(why); }

std::optional<uint64_t> ParseNumber(std::string_view text, int base) {
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string_view TakeWord(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

// What the last parentheses hold. A symbol has them too, and so may a path.
std::string_view ModuleOf(std::string_view text) {
  if (!text.ends_with(')')) return "";
  size_t open = text.find(" (/");
  if (open == std::string_view::npos) open = text.rfind(" (");
  return open == std::string_view::npos ? "" : text.substr(open + 2, text.size() - open - 3);
}

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// A peer may have been given a copy of the file, under the same file name.
uint64_t VirtualAddress(const PrintedFrame& frame, const AddressSpace& space) {
  uint64_t address = frame.address;
  for (const auto& [end, mapping] : space.by_end()) {
    const uint64_t into = frame.address - mapping.file_offset;
    const std::string& path = mapping.module->path();
    if (into >= end - mapping.start) continue;
    if (path == frame.module) return mapping.start + into;
    if (FileName(path) == FileName(frame.module)) address = mapping.start + into;
  }
  return address;
}

}  // namespace

absl::StatusOr<PrintedSample> ParseJsonLine(std::string_view line) {
  const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return Malformed("not a JSON object");
  PrintedSample sample;
  if (const auto time = json.find("time"); time != json.end()) {
    if (!time->is_number_unsigned()) return Malformed("\"time\" is not a count of nanoseconds");
    sample.microseconds = time->get<uint64_t>() / 1000;
  }
  if (const auto complete = json.find("complete"); complete != json.end() && !complete->is_null()) {
    if (!complete->is_boolean()) return Malformed("\"complete\" is not true or false");
    sample.ending = complete->get<bool>() ? PeerEnding::kOutermost : PeerEnding::kCut;
  }
  const auto frames = json.find("frames");
  if (frames == json.end() || !frames->is_array()) return Malformed("no array of \"frames\"");
  bool after_null = false;
  for (const Json& frame : *frames) {
    const auto text = frame.find("address");
    if (text == frame.end()) return Malformed("a frame has no \"address\"");
    const auto gap = frame.find("after_gap");
    const bool has_gap_key = gap != frame.end() && !gap->is_null();
    if (has_gap_key && !gap->is_boolean()) return Malformed("\"after_gap\" is not true or false");
    const bool after_gap =
        std::exchange(after_null, text->is_null()) || (has_gap_key && gap->get<bool>());
    if (text->is_null()) continue;
    const auto* digits = text->get_ptr<const std::string*>();
    const auto address = digits == nullptr ? std::nullopt : ParseNumber(*digits, 16);
    if (!address) return Malformed("an \"address\" is not a string of hexadecimal digits");
    sample.frames.push_back({.address = *address, .after_gap = after_gap});
  }
  // The frame that it says is missing is an outer one.
  if (after_null) sample.ending = PeerEnding::kCut;
  return sample;
}

std::optional<PrintedSample> ParsePerfHeading(std::string_view line) {
  std::optional<PrintedSample> sample;
  // The last word that fits, since a command's name may look like a time.
  for (std::string_view word; !(word = TakeWord(line)).empty();) {
    const size_t point = word.find('.');
    if (!word.ends_with(':') || point == std::string_view::npos || word.size() < point + 8)
      continue;
    const auto seconds = ParseNumber(word.substr(0, point), 10);
    const auto fraction = ParseNumber(word.substr(point + 1, 6), 10);
    if (seconds && fraction)
      sample = {.microseconds = *seconds * 1'000'000 + *fraction, .is_perf_text = true};
  }
  return sample;
}

absl::Status AddPerfFrame(std::string_view line, PrintedSample& sample) {
  const std::optional<uint64_t> address = ParseNumber(TakeWord(line), 16);
  if (!address) return Malformed("a frame does not start with a hexadecimal address");
  // Inlined functions come first, with the address of the frame that holds them.
  size_t inlined_before = 0;
  if (!sample.frames.empty() && sample.frames.back().address == *address)
    inlined_before = sample.frames.back().inlined_lines;
  if (inlined_before > 0) sample.frames.pop_back();
  const std::string_view module = ModuleOf(line);
  sample.frames.push_back(module == kInlined ? PrintedFrame{*address, "", inlined_before + 1}
                                             : PrintedFrame{*address, std::string(module)});
  return absl::OkStatus();
}

void ToPeerStack(const PrintedSample& printed, const Task& task, const perf::Sample& capture,
                 PeerStack& stack) {
  stack.ending = printed.ending;
  // perf takes one from the addresses that it unwinds, and leaves the kernel's chain alone. On
  // aarch64 it mixes the two, and alignment tells them apart.
  const bool is_aligned = task.arch == &Aarch64();
  stack.minus_one = printed.is_perf_text && !is_aligned &&
                    (capture.event->user_stack_size != 0 || capture.is_shown_minus_one());
  for (const PrintedFrame& frame : printed.frames) {
    uint64_t address = frame.module.empty() ? frame.address : VirtualAddress(frame, task.user);
    if (printed.is_perf_text && is_aligned && address % 4 == 3) ++address;
    stack.frames.push_back({address, frame.inlined_lines, frame.after_gap});
  }
}

}  // namespace truestack
