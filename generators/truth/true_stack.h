// The true call stack at one sample.
#pragma once

#include <cstdint>
#include <vector>

namespace truestack {

// These values are stored in truth files.
enum class TrueFrameKind : uint8_t {
  kReturn = 0,      // The return address of a live call.
  kTrampoline = 1,  // Where a signal handler returns to.
  kStopped = 2,  // The next instruction to run: the sampled PC, or one that a signal interrupted.
};

struct TrueFrame {
  uint64_t address;
  TrueFrameKind kind;
  // SP when control is at `address`, and so the CFA of the frame before. 0 in version 1 files.
  uint64_t sp = 0;

  bool operator==(const TrueFrame&) const = default;
};

struct TrueStack {
  std::vector<TrueFrame> frames;  // Innermost first, starting with the sampled PC.
  // False while the thread moves between stacks, or runs on one whose calls the recorder did not
  // see. Such a sample is not graded.
  bool sure = true;

  bool operator==(const TrueStack&) const = default;
};

// How often the sampled sites ran.
struct ExecutionCounts {
  uint64_t instructions = 0;
  // One for each sample when every site is sampled once. Empty with a period, where samples weigh
  // the same.
  std::vector<uint64_t> runs_per_sample;

  bool operator==(const ExecutionCounts&) const = default;
};

}  // namespace truestack
