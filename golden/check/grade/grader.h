// Runs unwinders over a stream of records, and grades each sample. It keeps only the verdicts.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "golden/check/grade/entrant.h"
#include "golden/check/grade/score.h"
#include "unwind/engine/walk/unwinder.h"

namespace truestack {

struct GraderOptions {
  FileSearch search;
  EngineOptions engine;
  // Called for each sample with each installed unwinder in turn. While a program runs, the verdict
  // holds only if the sample is not among CheckResult::refuted in the end.
  std::function<void(const GradedSample&)> observe;
  std::vector<Entrant> unwinders = {Entrant()};
  std::optional<uint64_t> key_seed;  // As in GuestOptions.
};

class Grader {
 public:
  // `recording` is the file for the peers that need one.
  Grader(const perf::Header& header, GraderOptions options, Warn warn, std::string recording = "");
  ~Grader();

  // `truth` is null unless the record is a sample. No unwinder sees it. `thread` is the sample's,
  // if that is waiting.
  void Add(const perf::Record& record, const TrueStack* truth, const Machine* thread = nullptr);
  // An error once a peer's output has proved malformed.
  const absl::Status& status() const { return status_; }

  // The peers' file is about to be replaced by its next piece.
  absl::Status EndPiece();

  absl::StatusOr<CheckResult> Finish(const RunSummary& summary);

 private:
  struct Lane;
  // The module of a sample's PC, and the program that it is of.
  using Origin = std::pair<const Module*, const Program*>;
  struct OriginRun {
    Origin origin;
    uint64_t end;  // The sample after its last.
  };

  void StartPeers(const Architecture* task_arch);
  // Into `stack_`. Returns false if the unwinder is not installed.
  bool Unwind(Lane& lane, const perf::Record& record, const Task& task, const TrueStack& truth,
              const Machine* thread);
  bool IsAtCall(const Program* program, const TrueStack& truth);
  bool NoteUnusableFile(const Mapping* sampled);
  UnwinderResult ResultOf(const Lane& lane, const RunSummary& summary) const;

  const perf::Header& header_;
  std::string recording_;
  std::optional<uint64_t> qemu_seed_;
  TaskTable tasks_;
  ProgramTable programs_;
  std::function<void(const GradedSample&)> observe_;
  std::vector<Lane> lanes_;
  absl::Status status_;
  const Architecture* arch_ = nullptr;
  uint64_t samples_ = 0;
  std::vector<OriginRun> origins_;
  bool has_peer_ = false;
  absl::flat_hash_set<std::pair<const Program*, uint64_t>> return_addresses_;
  std::vector<bool> is_at_call_;  // For each sample, if there is a peer.
  std::map<std::pair<std::string, bool>, uint64_t> unusable_files_;
  Stack stack_;
  PeerStack peer_stack_;
};

}  // namespace truestack
