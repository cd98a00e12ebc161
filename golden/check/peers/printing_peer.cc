#include "golden/check/peers/printing_peer.h"

#include <fmt/format.h>

#include "absl/strings/escaping.h"
#include "golden/check/peers/printed_sample.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr size_t kMaxLine = 16 << 20;
constexpr size_t kMaxFrames = 1 << 20;
constexpr size_t kExcerpt = 60;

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

std::unique_ptr<Peer> StartPrintingPeer(std::string name, const PeerCommand& command,
                                        std::string version, Seconds patience) {
  return std::make_unique<PrintingPeer>(std::move(name), command, std::move(version), patience);
}

}  // namespace truestack
