// An unwinder other than the engine, as the grader sees it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/task_table.h"

namespace truestack {

enum class UnwinderStatus : uint8_t {
  kGraded,
  kNotInstalled,  // It has no score.
  // These have a score, in which a sample without an answer is incomplete.
  kCrashed,
  kHung,
};

struct PeerReport {
  std::string version;
  UnwinderStatus status = UnwinderStatus::kGraded;
  std::string message;      // What went wrong, or what to install.
  uint64_t unanswered = 0;  // Samples.
};

struct PeerFrame {
  uint64_t address = 0;  // Virtual and unadjusted. A frame with 0 is left out.
  // Not 0 where perf's text has only lines marked "(inlined)". They name no file, so `address` is
  // an offset in some file, and in a recursion they may stand for up to this many frames.
  size_t inlined_lines = 0;
  bool after_gap = false;  // The peer said that frames may be missing before this one.

  bool operator==(const PeerFrame&) const = default;
};

// What a peer said of the end of a stack.
enum class PeerEnding : uint8_t {
  kUnsaid,  // It has no way to say.
  kCut,
  kOutermost,
};

struct PeerStack {
  std::vector<PeerFrame> frames;  // Innermost first.
  // As in perf's text: each return address is one too low. Those of a signal's frames may not be.
  bool minus_one = false;
  PeerEnding ending = PeerEnding::kUnsaid;

  bool operator==(const PeerStack&) const = default;
};

// It is shown every sample, in order, and never the truth.
class Peer {
 public:
  virtual ~Peer() = default;

  // `stack` comes empty, and stays so if there is no answer. An error ends the whole check, so a
  // peer that crashes or hangs says that in its report instead.
  virtual absl::Status Unwind(const perf::Record& record, const Task& task, PeerStack& stack) = 0;
  // For one that reads a file, which is about to be replaced by the recording's next piece.
  virtual absl::Status EndPiece() { return absl::OkStatus(); }
  // After the last sample.
  virtual absl::Status Finish() { return absl::OkStatus(); }

  const PeerReport& report() const { return report_; }

 protected:
  PeerReport report_;
};

}  // namespace truestack
