#include "golden/check/peers/asked_peer.h"

#include <fmt/format.h>

#include "unwind/io/status_macros.h"

namespace truestack {

bool AskedPeer::HasGivenUp() const {
  constexpr int kMostCrashes = 200;
  constexpr int kMostHangs = 2;
  return crashes_ >= kMostCrashes || hangs_ >= kMostHangs;
}

bool AskedPeer::Start() {
  process_ = std::make_unique<PeerProcess>(command_, patience_, /*takes_input=*/true);
  return Greet();
}

absl::Status AskedPeer::Unwind(const perf::Record& record, const Task& task, PeerStack& stack) {
  if (!HasGivenUp() && CanAsk(std::get<perf::Sample>(record.body), task)) {
    bool has_answered = process_ != nullptr || Start();
    if (has_answered) {
      process_->RestartClock();
      ASSIGN_OR_RETURN(has_answered, Ask(record, task, stack));
    }
    if (!has_answered) NoteFailure();
  }
  report_.unanswered += stack.frames.empty() ? 1 : 0;
  ++samples_;
  return absl::OkStatus();
}

void AskedPeer::NoteFailure() {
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

}  // namespace truestack
