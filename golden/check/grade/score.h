// Verdicts, added up.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "golden/check/grade/verdict.h"

namespace truestack {

class Tally {
 public:
  void Add(Verdict verdict, uint64_t weight = 1) {
    counts_[static_cast<size_t>(verdict)] += weight;
  }
  void Add(const Tally& other) {
    for (size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
  }

  uint64_t operator[](Verdict verdict) const { return counts_[static_cast<size_t>(verdict)]; }
  uint64_t exact() const { return (*this)[Verdict::kExact]; }
  uint64_t incomplete() const { return (*this)[Verdict::kCut] + (*this)[Verdict::kGap]; }
  uint64_t silent() const { return (*this)[Verdict::kSilent]; }
  uint64_t wrong() const { return (*this)[Verdict::kWrong]; }
  uint64_t graded() const { return exact() + incomplete() + silent() + wrong(); }
  bool failed() const { return silent() + wrong() > 0; }

 private:
  std::array<uint64_t, static_cast<size_t>(Verdict::kUngraded) + 1> counts_{};
};

// One unwinder's result on one architecture and capture.
struct Score {
  std::string arch;
  std::string capture;
  uint64_t instructions = 0;
  bool by_site = true;  // False if samples were taken with a period.
  Tally samples;
  Tally weighted;  // By how often each site ran.
  uint64_t exact_and_complete = 0;
  uint64_t right_callers = 0;  // Samples whose second frame, or lack of one, is true.

  void Add(const Score& other) {
    instructions += other.instructions;
    samples.Add(other.samples);
    weighted.Add(other.weighted);
    exact_and_complete += other.exact_and_complete;
    right_callers += other.right_callers;
  }
};

}  // namespace truestack
