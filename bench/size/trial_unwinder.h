// The unwinder that `size` tries each capture on: the engine, or a peer.
#pragma once

#include <memory>

#include "bench/size/recapture.h"
#include "generators/truth/true_stack.h"
#include "golden/check/grade/entrant.h"
#include "unwind/perf_data/read/reader.h"

namespace truestack {

class TrialUnwinder {
 public:
  virtual ~TrialUnwinder() = default;

  // Whether a stack that it calls complete would stay the same with more stack bytes.
  virtual bool knows_when_complete() const { return false; }

  // For each record that is no sample.
  virtual absl::Status Note(const perf::Record& /*record*/) { return absl::OkStatus(); }
  // `capture` takes the place of the record's own. `stack` gets the user frames alone. `truth` may
  // be null, and only helps to read a peer's answer.
  virtual absl::Status Unwind(const perf::Record& record, const perf::Sample& capture,
                              const Task& task, const TrueStack* truth, Stack& stack) = 0;
  // After each pass over the recording. A peer that reads files needs two: the first asks it.
  virtual absl::Status EndPass(const Warn& /*warn*/) { return absl::OkStatus(); }
};

std::unique_ptr<TrialUnwinder> MakeTrialEngine(const Entrant& entrant, MethodSet methods);

absl::StatusOr<std::unique_ptr<TrialUnwinder>> MakeTrialPeer(const Entrant& entrant,
                                                             const perf::Header& header,
                                                             const Masks& masks,
                                                             const FileSearch& search);

}  // namespace truestack
