// Unwinds recordings that real kernels made, from the directory that TRUESTACK_CORPUS names. The
// corpus's own script scores them against the known call graph of their workload.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

struct Expectation {
  std::string arch;
  std::string recording;
  std::string functions;  // Those whose samples must all be right. Empty for all of them.
};

const Expectation kExpectations[] = {
    {"aarch64", "fp"},
    {"aarch64", "fp-allregs"},
    {"i686", "dwarf"},
    {"x86_64", "dwarf"},
    {"aarch64", "fp-noregs", "leaf_spin nonleaf_spin nonleaf_leaf"},
    {"i686", "fp", "leaf_spin nonleaf_spin nonleaf_leaf"},
    {"x86_64", "fp", "leaf_spin nonleaf_spin nonleaf_leaf"},
};

std::string CaseName(const testing::TestParamInfo<Expectation>& info) {
  std::string name = info.param.arch + "_" + info.param.recording;
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

class RealKernel : public testing::TestWithParam<Expectation> {};

INSTANTIATE_TEST_SUITE_P(Recordings, RealKernel, testing::ValuesIn(kExpectations), CaseName);

TEST_P(RealKernel, GetsAFullScore) {
  if (std::getenv("TRUESTACK_CORPUS") == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  const auto& [arch, recording, functions] = GetParam();
  const CommandResult score =
      Scratch().Run("cd \"$TRUESTACK_CORPUS\"/real-kernel/" + arch + " && truestack script -i " +
                    recording + ".data --symfs symfs --format jsonl | python3 ../score.py " +
                    recording + ".leaves " + functions);
  EXPECT_EQ(score.exit_code, 0) << score.output << score.errors;
}

}  // namespace
}  // namespace truestack
