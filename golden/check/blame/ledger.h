// Builds one unwinder's Blame from a stream of graded samples. It keeps something for each
// instruction, and nothing for each sample.
#pragma once

#include <memory>

#include "golden/check/blame/blame.h"

namespace truestack {

struct GradedSample;

struct LedgerOptions {
  bool scores_functions = false;  // Without this, an exact sample costs nothing.
  bool keeps_chains_and_code = false;
};

class Ledger {
 public:
  explicit Ledger(LedgerOptions options = {});
  ~Ledger();

  // All samples come from one Grader, which may be gone by the time of Finish().
  void Add(const GradedSample& sample);
  Blame Finish() &&;

 private:
  class Books;

  LedgerOptions options_;
  std::unique_ptr<Books> books_;
};

}  // namespace truestack
