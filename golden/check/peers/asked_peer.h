// A peer whose process is asked about one sample at a time. A crash or a hang costs that sample,
// and the process is started again, up to a limit.
#pragma once

#include "golden/check/grade/entrant.h"
#include "golden/check/peers/peer_process.h"

namespace truestack {

class AskedPeer : public Peer {
 public:
  absl::Status Unwind(const perf::Record& record, const Task& task, PeerStack& stack) final;

 protected:
  AskedPeer(PeerCommand command, Seconds patience)
      : command_(std::move(command)), patience_(patience) {}

  // Whether the sample has enough to ask about.
  virtual bool CanAsk(const perf::Sample& sample, const Task& task) const = 0;
  // These two return false if the process has failed.
  virtual bool Greet() { return true; }
  virtual absl::StatusOr<bool> Ask(const perf::Record& record, const Task& task,
                                   PeerStack& stack) = 0;

  bool Start();
  void NoteFailure();
  PeerProcess& process() { return *process_; }

 private:
  bool HasGivenUp() const;

  PeerCommand command_;
  Seconds patience_;
  std::unique_ptr<PeerProcess> process_;
  uint64_t samples_ = 0;
  int crashes_ = 0;
  int hangs_ = 0;
  std::string first_failure_;
};

}  // namespace truestack
