#include "golden/check/peers/replay_peer.h"

#include <fmt/format.h>

#include <algorithm>

#include "golden/check/peers/replay/protocol.h"
#include "golden/check/peers/replay_input.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

class ReplayPeer final : public Peer {
 public:
  ReplayPeer(PeerCommand command, std::string version, const std::string& remedy, Seconds patience,
             PeerEnding otherwise)
      : command_(std::move(command)), patience_(patience), otherwise_(otherwise) {
    report_.version = std::move(version);
    const std::optional<std::string_view> greeting = Start();
    if (!greeting) {
      NoteFailure();
    } else if (!greeting->empty()) {
      report_ = {.status = UnwinderStatus::kNotInstalled,
                 .message = fmt::format("{}; {}", *greeting, remedy)};
    }
  }

  absl::Status Unwind(const perf::Record& record, const Task& task, PeerStack& stack) override {
    const auto& sample = std::get<perf::Sample>(record.body);
    const auto capture = task.arch == nullptr ? std::nullopt : CaptureOf(*task.arch, sample);
    if (capture && !HasGivenUp()) {
      ASSIGN_OR_RETURN(const bool answered, Ask(task, *capture, stack));
      if (!answered) NoteFailure();
    }
    report_.unanswered += stack.frames.empty() ? 1 : 0;
    ++samples_;
    return absl::OkStatus();
  }

 private:
  bool HasGivenUp() const { return crashes_ >= kMaxCrashes || hangs_ >= kMaxHangs; }

  std::optional<std::string_view> Start() {
    process_ = std::make_unique<PeerProcess>(command_, patience_, /*takes_input=*/true);
    slots_.fill(std::nullopt);
    return Receive();
  }

  std::optional<std::string_view> Receive() {
    const std::optional<std::string_view> size = process_->Read(4);
    return size ? process_->Read(ByteReader(AsBytes(*size)).U32()) : std::nullopt;
  }

  template <typename Subject>
  bool Send(replay::Request request, size_t slot, const Subject& subject) {
    ByteWriter body;
    replay::Encode(subject, body.U8(static_cast<uint8_t>(request)).U8(slot));
    return process_->Send(AsText(ByteWriter().U32(body.size()).Append(body.bytes()).bytes()));
  }

  absl::StatusOr<bool> Ask(const Task& task, const replay::Capture& capture, PeerStack& stack) {
    if (process_ == nullptr && !Start()) return false;
    process_->RestartClock();
    size_t slot = std::ranges::find(slots_, std::optional(task.user.version())) - slots_.begin();
    if (slot == slots_.size()) {
      slot = processes_sent_++ % slots_.size();
      slots_[slot] = task.user.version();
      ASSIGN_OR_RETURN(const auto process, DescribeProcess(*task.arch, task.user, files_));
      if (!Send(replay::Request::kProcess, slot, process)) return false;
    }
    const auto answer = Send(replay::Request::kCapture, slot, capture) ? Receive() : std::nullopt;
    if (!answer) return false;
    ByteReader in(AsBytes(*answer));
    stack.ending = in.U8() != 0 ? PeerEnding::kOutermost : otherwise_;
    while (!in.done()) stack.frames.push_back({in.U64()});
    return true;
  }

  void NoteFailure() {
    const PeerReport& end = process_->End();
    const bool hung = end.status == UnwinderStatus::kHung;
    if (crashes_ + hangs_ == 0) {
      report_.status = hung ? UnwinderStatus::kHung : UnwinderStatus::kCrashed;
      first_failure_ =
          fmt::format("at sample {}: {}", samples_, end.message.empty() ? "exited" : end.message);
    }
    ++(hung ? hangs_ : crashes_);
    report_.message = crashes_ + hangs_ == 1
                          ? first_failure_
                          : fmt::format("{} times{}, first {}", crashes_ + hangs_,
                                        HasGivenUp() ? " and then left out" : "", first_failure_);
    process_ = nullptr;
  }

  PeerCommand command_;
  Seconds patience_;
  PeerEnding otherwise_;
  PeerFiles files_;
  std::unique_ptr<PeerProcess> process_;
  std::array<std::optional<uint64_t>, replay::kSlots> slots_;  // Versions of address spaces.
  size_t processes_sent_ = 0;
  uint64_t samples_ = 0;
  int crashes_ = 0;
  int hangs_ = 0;
  std::string first_failure_;
};

}  // namespace

std::unique_ptr<Peer> StartReplayPeer(PeerCommand command, std::string version,
                                      const std::string& remedy, Seconds patience,
                                      PeerEnding otherwise) {
  return std::make_unique<ReplayPeer>(std::move(command), std::move(version), remedy, patience,
                                      otherwise);
}

}  // namespace truestack
