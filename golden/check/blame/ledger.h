// Builds one unwinder's Blame from a stream of graded samples. It keeps something for each
// instruction, and four bytes for each sample, by which one that is refuted can be taken back.
#pragma once

#include <memory>

#include "generators/truth/true_stack.h"
#include "golden/check/blame/blame.h"

namespace truestack {

struct GradedSample;

struct LedgerOptions {
  bool scores_functions = false;  // Without this, an exact sample costs next to nothing.
  bool keeps_chains_and_code = false;
};

class Ledger {
 public:
  explicit Ledger(LedgerOptions options = {});
  ~Ledger();

  // All samples come from one Grader, which may be gone by the time of Finish().
  void Add(const GradedSample& sample);
  Blame Finish(const RefutedSamples& refuted = {}) &&;

 private:
  class Books;

  LedgerOptions options_;
  std::unique_ptr<Books> books_;
};

}  // namespace truestack
