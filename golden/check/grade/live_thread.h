// What is made of a thread that waits at its sample, for an unwinder that runs inside the process.
#pragma once

#include "generators/kernel_model/sampler.h"
#include "golden/check/grade/entrant.h"

namespace truestack {

// The truth only tells which pages to send first. The unwinder may read any.
LiveThread LiveThreadOf(const Machine& thread, const Task& task, const TrueStack& truth);

// A sample with all of the thread's registers and its whole stack. It lasts until the thread's
// memory is next read.
class WholeCapture {
 public:
  WholeCapture(const Machine& thread, const perf::Sample& taken, const TrueStack& truth);
  WholeCapture(const WholeCapture&) = delete;
  WholeCapture& operator=(const WholeCapture&) = delete;

  const perf::Sample& sample() const { return sample_; }

 private:
  perf::Event event_;
  Sampler sampler_;
  perf::Sample sample_;
};

}  // namespace truestack
