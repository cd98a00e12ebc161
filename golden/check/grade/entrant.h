// The unwinders that a check grades, as the grader sees them: forms of the engine, and peers.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "generators/kernel_model/target.h"
#include "generators/truth/shadow_stack.h"
#include "generators/truth/true_stack.h"
#include "golden/check/grade/program_table.h"
#include "golden/check/grade/score.h"
#include "unwind/engine/stack.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/task_table.h"

namespace truestack {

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

// What ended an unwinder that runs inside the process, and so would have ended that too.
struct Accident {
  enum Kind : uint8_t { kNone, kCrash, kHang } kind = kNone;
  std::string text;

  bool operator==(const Accident&) const = default;
};

struct PeerStack {
  std::vector<PeerFrame> frames;  // Innermost first.
  // As in perf's text: each return address is one too low. Those of a signal's frames may not be.
  bool minus_one = false;
  PeerEnding ending = PeerEnding::kUnsaid;
  Accident accident;  // The frames are then those that it had found by then.

  bool operator==(const PeerStack&) const = default;
};

// A thread that waits at its sample.
struct LiveThread {
  const Machine& machine;
  // Memory that an unwinder may test before it reads it, and which must be there from the start.
  std::vector<AddressRange> in_use;
  size_t depth;  // Only to bound an unwinder that goes in circles.
};

// An unwinder other than the engine. It is shown every sample, in order, and never the truth.
class Peer {
 public:
  virtual ~Peer() = default;

  // `stack` comes empty, and stays so if there is no answer. An error ends the whole check, so a
  // peer that crashes or hangs says that in its report instead.
  virtual absl::Status Unwind(const perf::Record& record, const Task& task, PeerStack& stack) = 0;
  // In place of that for an entrant that `runs_in_process`, unless the recording is a stored one.
  virtual absl::Status UnwindLive(const perf::Record& record, const Task& task,
                                  const LiveThread& /*thread*/, PeerStack& stack) {
    return Unwind(record, task, stack);
  }
  // For one that reads a file, which is about to be replaced by the recording's next piece.
  virtual absl::Status EndPiece() { return absl::OkStatus(); }
  // After the last sample.
  virtual absl::Status Finish() { return absl::OkStatus(); }

  const PeerReport& report() const { return report_; }

 protected:
  PeerReport report_;
};

// One that is not installed. `why` says what to install, or is Unimplemented if nothing would help.
std::unique_ptr<Peer> MakeAbsentPeer(const absl::Status& why);

// Makes a stack of a peer's answer, with each frame's module and offset.
//
// The truth only settles what perf's text cannot say: whether it took one from a signal's frames,
// and which file and how many frames a run of inlined lines stands for. A peer that has no way to
// say what is missing is taken to admit the cut and the gaps that the truth shows.
void ResolvePeerStack(const PeerStack& answer, const Task& task, const TrueStack& truth,
                      Stack& stack);

struct PeerInput {
  const Architecture& task;
  const Architecture& kernel;                        // Wider than the task's with --kernel-64.
  std::string recording;                             // A perf.data, for a peer that `needs_file`.
  std::optional<uint64_t> qemu_seed = std::nullopt;  // It decided the guest's signing keys.
};

struct EngineOptions;

// One of the unwinders that a check grades.
struct Entrant {
  std::string name = std::string(kEngineName);
  // For a form of the engine. It may be null.
  std::function<void(EngineOptions&)> adjust_engine;
  // Null for a form of the engine.
  std::function<std::unique_ptr<Peer>(const PeerInput&)> start_peer;
  bool needs_file = false;
  bool runs_in_process = false;
};

// The `adjust_engine` that makes the engine follow the tables alone.
void UseTablesAlone(EngineOptions& options);

// One entrant's stack for one sample, with its verdict.
struct GradedSample {
  uint64_t number;
  const Task& task;
  const perf::Sample& capture;
  const TrueStack& truth;
  const Stack& stack;
  Verdict verdict;
  std::string_view unwinder = kEngineName;
  // In GraderOptions::unwinders. The numbers go on through each further architecture's.
  size_t unwinder_index = 0;
  // A peer's stack may have no frames. Its methods mean nothing, and its `stop` says only whether
  // it claims to be complete.
  bool from_peer = false;
  RunningProgram process = {nullptr, true};
  std::string_view accident = "";  // If it crashed or hung, which makes the stack wrong.
};

}  // namespace truestack
