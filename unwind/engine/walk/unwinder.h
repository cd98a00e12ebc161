// The engine: a sample and the mapped files in, a stack out.
#pragma once

#include "unwind/engine/stack.h"
#include "unwind/engine/walk/place_cache.h"
#include "unwind/engine/walk/usual_steps.h"
#include "unwind/engine/walk/walk_step.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/task_table.h"

namespace truestack {

// Not thread-safe. The modules that it is shown must outlive it.
class Unwinder {
 public:
  explicit Unwinder(EngineOptions options = {}) : places_(std::move(options)) {}
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;

  // With a warm cache and a `stack` that has been used before, this allocates nothing.
  // `steps`, if given, is set to the steps that gave the user frames.
  void Unwind(const Task& task, const perf::Sample& sample, Stack& stack,
              std::vector<WalkStep>* steps = nullptr);

  // A walk would wait for memory at its first steps. Those who know the next sample can have that
  // fetched meanwhile.
  static void Prefetch(const perf::Sample& sample);

 private:
  PlaceCache places_;
  UsualSteps usual_{places_};
  RegisterReader register_reader_;
};

}  // namespace truestack
