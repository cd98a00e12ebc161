// Runs the engine over a stream of records, and grades each sample. It keeps only the verdicts.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "golden/grade/score.h"
#include "unwind/engine/unwinder.h"

namespace truestack {

struct GradedSample {
  uint64_t number;
  const Task& task;
  const perf::Sample& capture;
  const TrueStack& truth;
  const Stack& stack;
  Verdict verdict;
};

struct GraderOptions {
  FileSearch search;
  EngineOptions engine;
  std::function<void(const GradedSample&)> observe;
};

class Grader {
 public:
  Grader(const perf::Header& header, GraderOptions options, Warn warn);

  // `truth` is null unless the record is a sample. The engine never sees it.
  void Add(const perf::Record& record, const TrueStack* truth);

  Score Finish(const ExecutionCounts& counts) const;
  // By the module that each sample's PC is in.
  std::map<std::string, Tally> TalliesByModule() const;

 private:
  const perf::Header& header_;
  TaskTable tasks_;
  Unwinder unwinder_;
  std::function<void(const GradedSample&)> observe_;
  Stack stack_;
  Score score_;
  uint64_t samples_ = 0;
  std::vector<Verdict> verdicts_;
  std::map<const Module*, Tally> by_module_;
};

}  // namespace truestack
