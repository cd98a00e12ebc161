// Runs unwinders over a stream of records, and grades each sample. It keeps only the verdicts.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "golden/check/grade/check_result.h"
#include "golden/check/grade/entrant.h"
#include "unwind/engine/walk/unwinder.h"

namespace truestack {

struct GradedSample {
  uint64_t number;
  const Task& task;
  const perf::Sample& capture;
  const TrueStack& truth;
  const Stack& stack;
  Verdict verdict;
  std::string_view unwinder = kEngineName;
  size_t unwinder_index = 0;  // In GraderOptions::unwinders and CheckResult::unwinders.
  // A peer's stack may have no frames. Its methods mean nothing, and its `stop` says only whether
  // it claims to be complete.
  bool from_peer = false;
};

struct GraderOptions {
  FileSearch search;
  EngineOptions engine;
  // Called for each sample with each installed unwinder in turn.
  std::function<void(const GradedSample&)> observe;
  std::vector<Entrant> unwinders = {Entrant()};
};

class Grader {
 public:
  // `recording` is the file for the peers that need one.
  Grader(const perf::Header& header, GraderOptions options, Warn warn, std::string recording = "");

  // `truth` is null unless the record is a sample. No unwinder sees it.
  void Add(const perf::Record& record, const TrueStack* truth);
  // An error once a peer's output has proved malformed.
  const absl::Status& status() const { return status_; }

  // The peers' file is about to be replaced by its next piece.
  absl::Status EndPiece();

  absl::StatusOr<CheckResult> Finish(const RunSummary& summary);

 private:
  // One unwinder, and its verdicts so far.
  struct Lane {
    Entrant entrant;
    std::optional<Unwinder> engine;
    std::unique_ptr<Peer> peer;
    Score score;
    std::vector<Verdict> verdicts;
    std::map<const Module*, Tally> by_module;
  };

  void StartPeers(const Architecture* task_arch);
  // Into `stack_`. Returns false if the unwinder is not installed.
  bool Unwind(Lane& lane, const perf::Record& record, const Task& task, const TrueStack& truth);
  bool NoteUnusableFile(const Mapping* sampled);
  UnwinderResult ResultOf(const Lane& lane, const RunSummary& summary) const;

  const perf::Header& header_;
  std::string recording_;
  TaskTable tasks_;
  std::function<void(const GradedSample&)> observe_;
  std::deque<Lane> lanes_;
  absl::Status status_;
  const Architecture* arch_ = nullptr;
  uint64_t samples_ = 0;
  std::map<std::pair<std::string, bool>, uint64_t> unusable_files_;
  Stack stack_;
  PeerStack peer_stack_;
};

}  // namespace truestack
