// The engine: a sample and the mapped files in, a stack out.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "unwind/engine/rule.h"
#include "unwind/engine/stack.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/engine/walk/walk_step.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/task_table.h"

namespace truestack {

struct EngineOptions {
  MethodSet methods = MethodSet::All();
  // If false, no instruction is decoded, so the tables are believed whatever they say.
  bool reads_code = true;
  // These see each result before it is cached. Tests use them to break the engine on purpose.
  std::function<void(Rule&)> alter_rule;
  std::function<void(FrameLinks&)> alter_links;
};

// Not thread-safe. The modules that it is shown must outlive it.
class Unwinder {
 public:
  explicit Unwinder(EngineOptions options = {});
  ~Unwinder();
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
  struct Caches;

  std::unique_ptr<Caches> caches_;
  RegisterReader register_reader_;
};

}  // namespace truestack
