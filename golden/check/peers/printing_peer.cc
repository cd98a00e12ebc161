#include "golden/check/peers/printing_peer.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/escaping.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxLine = 16 << 20;
constexpr size_t kMaxFrames = 1 << 20;
constexpr size_t kExcerpt = 60;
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

// Nothing unless the line has a time, as the first one of a sample does.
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

class PrintingPeer final : public Peer {
 public:
  PrintingPeer(std::string name, const PeerCommand& command, std::string version, Seconds patience)
      : name_(std::move(name)), command_(command), patience_(patience) {
    report_.version = std::move(version);
  }

  absl::Status Unwind(const perf::Record& record, const Task& task, PeerStack& stack) override {
    const uint64_t now = record.time / 1000;
    // After a crash or a hang, it is not tried on further pieces.
    if (!process_ && report_.status == UnwinderStatus::kGraded) RETURN_IF_ERROR(Start(now));
    if (!next_) RETURN_IF_ERROR(ReadSample());
    if (next_ && next_->microseconds.value_or(now) < now) return Unmatched();
    if (next_ && next_->microseconds.value_or(now) == now) {
      ToPeerStack(*next_, task, std::get<perf::Sample>(record.body), stack);
      next_.reset();
    }
    report_.unanswered += stack.frames.empty() ? 1 : 0;
    return absl::OkStatus();
  }

  // One that has stored answers for the whole recording just goes on.
  absl::Status EndPiece() override {
    if (!next_) RETURN_IF_ERROR(ReadSample());
    if (next_ || !process_) return absl::OkStatus();
    report_.status = process_->End().status;
    report_.message = process_->End().message;
    process_.reset();
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    RETURN_IF_ERROR(EndPiece());
    return next_ ? Unmatched() : absl::OkStatus();
  }

 private:
  absl::Status Start(uint64_t now) {
    const bool is_again = std::exchange(line_number_, 0) > 0;
    process_.emplace(command_, patience_);
    has_ended_ = false;
    // Stored answers come again from their start.
    do {
      next_.reset();
      RETURN_IF_ERROR(ReadSample());
    } while (is_again && next_ && next_->microseconds.value_or(now) < now);
    return absl::OkStatus();
  }

  absl::Status Malformed(absl::string_view why) const {
    return absl::InvalidArgumentError(
        fmt::format("{}: malformed output at line {}: {}: \"{}\"", name_, line_number_,
                    std::string(why), absl::Utf8SafeCHexEscape(line_.substr(0, kExcerpt))));
  }

  absl::Status Unmatched() const {
    return absl::InvalidArgumentError(fmt::format(
        "{}: malformed output at line {}: this sample is out of order, or not in the recording",
        name_, sample_line_number_));
  }

  // Into `line_`, without blanks at its end.
  bool ReadLine() {
    if (std::exchange(reuse_line_, false)) return true;
    const std::optional<std::string_view> line = process_->ReadLine(kMaxLine);
    if (!line) return false;
    line_ = line->size() > kMaxLine ? *line : line->substr(0, line->find_last_not_of(" \t\r") + 1);
    if (++line_number_ == 1 && line_.starts_with("\xef\xbb\xbf")) line_.erase(0, 3);
    return true;
  }

  // Into `next_`, unless the output has ended.
  absl::Status ReadSample() {
    if (has_ended_) return absl::OkStatus();
    process_->RestartClock();
    do {
      has_ended_ = !ReadLine();
      if (!has_ended_) continue;
      process_->End();  // Now, while the clock still shows whether it hung.
      return absl::OkStatus();
    } while (line_.empty() || (line_.starts_with('#') && !ParsePerfHeading(line_)));
    sample_line_number_ = line_number_;
    if (line_.size() > kMaxLine) return Malformed("the line is over 16 MiB");
    if (line_.starts_with('{')) {
      absl::StatusOr<PrintedSample> sample = ParseJsonLine(line_);
      if (sample.ok()) {
        next_ = *std::move(sample);
        return absl::OkStatus();
      }
      // A command's name may start with a brace too.
      if (!ParsePerfHeading(line_)) return Malformed(sample.status().message());
    }
    next_ = ParsePerfHeading(line_);
    return next_ ? ReadPerfFrames() : Malformed("neither JSON nor a sample of `perf script`");
  }

  absl::Status ReadPerfFrames() {
    while (ReadLine()) {
      reuse_line_ = !line_.starts_with('\t') && ParsePerfHeading(line_);
      if (line_.empty() || reuse_line_) return absl::OkStatus();
      if (const absl::Status status = AddPerfFrame(line_, *next_); !status.ok())
        return Malformed(status.message());
      if (next_->frames.size() > kMaxFrames) return Malformed("over a million frames");
    }
    // A crash may have cut it short.
    if (process_->End().status != UnwinderStatus::kGraded) next_.reset();
    return absl::OkStatus();
  }

  std::string name_;
  PeerCommand command_;
  Seconds patience_;
  std::optional<PeerProcess> process_;  // One for each piece of the recording.
  std::string line_;
  bool reuse_line_ = false;
  bool has_ended_ = true;
  uint64_t line_number_ = 0;
  uint64_t sample_line_number_ = 0;
  std::optional<PrintedSample> next_;  // Read, and not yet reached in the recording.
};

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

std::unique_ptr<Peer> StartPrintingPeer(std::string name, const PeerCommand& command,
                                        std::string version, Seconds patience) {
  return std::make_unique<PrintingPeer>(std::move(name), command, std::move(version), patience);
}

}  // namespace truestack
