// Unwinds recordings that real kernels made, from the directory that TRUESTACK_CORPUS names. The
// corpus's own script scores them against the known call graph of their workload.
#include <gmock/gmock.h>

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

constexpr const char* kOutsideSignals =
    "leaf_spin stage_b stage_a nonleaf_leaf nonleaf_spin stage_c compare sorter clocker now_ms "
    "raiser "
    "worker_leaf worker main";

const Expectation kExpectations[] = {
    {"aarch64", "fp"},
    {"aarch64", "fp-allregs"},
    {"armv7", "dwarf"},
    // Their signal frame is larger than their dump, so no sample in the handler can be whole.
    {"aarch64", "dwarf", kOutsideSignals},
    {"aarch64", "dwarf-zstd", kOutsideSignals},
    {"aarch64", "pac-dwarf", kOutsideSignals},
    {"i686", "dwarf"},
    {"x86_64", "dwarf"},
    {"s390x", "dwarf"},
    {"s390x", "dwarf-pipe"},
    {"aarch64", "fp-noregs", "leaf_spin nonleaf_spin nonleaf_leaf"},
    {"i686", "fp", "leaf_spin nonleaf_spin nonleaf_leaf"},
    {"x86_64", "fp", "leaf_spin nonleaf_spin nonleaf_leaf"},
};

std::string CaseName(const testing::TestParamInfo<Expectation>& info) {
  std::string name = info.param.arch + "_" + info.param.recording;
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

// The script's last line is "RIGHT/NEEDED right, FALSE false".
CommandResult Score(const std::string& arch, const std::string& recording,
                    const std::string& functions = "") {
  return Scratch().Run("cd \"$TRUESTACK_CORPUS\"/real-kernel/" + arch + " && truestack script -i " +
                       recording + ".data --symfs symfs --format jsonl | python3 ../score.py " +
                       recording + ".leaves " + functions);
}

TEST(RealKernelChains, HaveNoFalseSample) {
  if (std::getenv("TRUESTACK_CORPUS") == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  for (const char* recording : {"fp", "fp-allregs", "fpapcs", "fpthumb-allregs"})
    EXPECT_THAT(Score("armv7", recording).output, testing::EndsWith(", 0 false\n")) << recording;
  for (const char* arch : {"i686", "x86_64"})
    EXPECT_THAT(Score(arch, "fp-allregs").output, testing::EndsWith(", 0 false\n")) << arch;
  for (const char* recording : {"fp", "fp-allregs"})
    EXPECT_THAT(Score("s390x", recording).output, testing::EndsWith(", 0 false\n")) << recording;
  constexpr int kRightInPerf = 147;
  EXPECT_GE(std::stoi(Score("armv7", "fpapcs").output), kRightInPerf);
}

class RealKernel : public testing::TestWithParam<Expectation> {};

INSTANTIATE_TEST_SUITE_P(Recordings, RealKernel, testing::ValuesIn(kExpectations), CaseName);

TEST_P(RealKernel, GetsAFullScore) {
  if (std::getenv("TRUESTACK_CORPUS") == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  const auto& [arch, recording, functions] = GetParam();
  const CommandResult score = Score(arch, recording, functions);
  EXPECT_EQ(score.exit_code, 0) << score.output << score.errors;
}

}  // namespace
}  // namespace truestack
