// What viewers and people make of a profile: `script --format pprof` and `truestack report`.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class ProfileOf : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  // Gives perf.data periods that differ a thousandfold, and follow the program's phases.
  void Record(const std::string& flags, const std::string& program) const {
    Output("truestack record " + flags + " -- " + program + " && rm perf.data.truth && " +
           Tool("vary-periods"));
  }

  static std::string Tool(const std::string& job) {
    return R"(python3 "$DATA"/tools/end_to_end/testdata/profiles.py )" + job;
  }

  // The program that `go tool pprof` starts.
  const std::string pprof_ = R"("$DATA"/../truestack_go/usr/lib/go-1.19/pkg/tool/*/pprof )";
  const std::string leaf_ = R"("$DATA"/fixtures/leaf.x86_64.O2-fp)";
  const std::string names_ = R"("$DATA"/fixtures/names.x86_64.O2-nofp)";
};

TEST_F(ProfileOf, PprofReadsTheSameStacksAsAreFolded) {
  Record("--call-graph fp -c 53", leaf_);
  Output("truestack script --format pprof > profile && gzip -t < profile");
  const std::string folded = Output("truestack script --format folded | LC_ALL=C sort");
  EXPECT_THAT(folded, testing::AllOf(HasSubstr(";[truncated];"), HasSubstr(";[gap];"),
                                     HasSubstr(";[ld-linux-x86-64.so.2+0x")));
  EXPECT_EQ(Output(pprof_ + "-traces -unit=ns profile | " + Tool("fold-traces")), folded);
  EXPECT_THAT(Output(pprof_ + "-top -nodefraction=0 -lines profile"), ContainsRegex("^File: leaf.*main [^\n]*leaf.c:[0-9]+"));
  EXPECT_THAT(Output(pprof_ + "-raw profile"), ContainsRegex("/libc.so.6 [0-9a-f]{40} "));
}

TEST_F(ProfileOf, PprofReadsAnyNameAndAnEmptyProfile) {
  Record("", names_);
  EXPECT_THAT(Output("truestack script --format pprof > profile && " + pprof_ + "-traces profile"),
              testing::AllOf(HasSubstr(" <script>a; b</script>\n"), HasSubstr(" caf\\xe9\n")));
  EXPECT_THAT(
      Output("truestack script --pid 0 --format pprof > profile && " + pprof_ + "-top profile"),
      HasSubstr("of 0 total"));
}

}  // namespace
}  // namespace truestack
