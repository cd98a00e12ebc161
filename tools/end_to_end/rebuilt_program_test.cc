// A program that is built again after it was recorded.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;
using testing::Not;

class RebuiltProgram : public testing::TestWithParam<std::string> {
 protected:
  RebuiltProgram() {
    Build(1);
    scratch_.Output("truestack record -c 997 -- ./program");
  }

  // Builds differ in one constant, so that sizes and symbols stay.
  void Build(int constant) {
    scratch_.Output(
        "echo 'volatile int sum; int main() { while (sum < 99999) sum += N; }' | "
        "aarch64-linux-gnu-gcc -xc - -O2 -o program -Wl,--build-id=" +
        GetParam() + " -DN=" + std::to_string(constant));
  }

  Scratch scratch_;
};

INSTANTIATE_TEST_SUITE_P(BuildIds, RebuiltProgram, testing::Values("none", "sha1"),
                         [](const auto& info) { return info.param; });

TEST_P(RebuiltProgram, IsUsedIfItIsTheSame) {
  Build(1);
  const CommandResult script = scratch_.Run("truestack script");
  EXPECT_THAT(script.output, HasSubstr(" main+"));
  EXPECT_EQ(script.errors, "");
  scratch_.Output("truestack check -i perf.data");
  const CommandResult perf = scratch_.Run("perf script --header --hide-call-graph");
  EXPECT_THAT(perf.output, HasSubstr(" main+"));
  EXPECT_THAT(perf.errors, Not(HasSubstr("feature")));
}

TEST_P(RebuiltProgram, IsRefusedIfItDiffers) {
  scratch_.Output("truestack convert -o small.data && mkdir kept && cp program kept");
  Build(2);
  EXPECT_THAT(scratch_.Run("truestack convert -o late.data").errors, HasSubstr("refused"));
  for (const std::string input : {" -i perf.data", " -i small.data"}) {
    EXPECT_THAT(scratch_.Output("truestack script" + input), Not(HasSubstr(" main+")));
    scratch_.Output("truestack check --symfs kept --symfs /" + input);
  }
  for (const std::string input :
       {" -i perf.data", " -i small.data", " -i late.data --symfs kept --symfs /"}) {
    const CommandResult check = scratch_.Run("truestack check" + input);
    EXPECT_EQ(check.exit_code, 1) << input;
    EXPECT_THAT(check.output, testing::ContainsRegex("Failed: .*program is "));
  }
}

TEST_P(RebuiltProgram, IsNotNeededByAReproducer) {
  scratch_.Output(
      R"(sample=$(truestack script --format jsonl | grep -n '"main"' | sed -n 's/:.*//; 9p') &&
                     truestack repro --sample "$sample" -o one.repro)");
  Build(2);
  const CommandResult script = scratch_.Run("truestack script -i one.repro");
  EXPECT_THAT(script.output, HasSubstr(" main+"));
  EXPECT_EQ(script.errors, "");
}

}  // namespace
}  // namespace truestack
