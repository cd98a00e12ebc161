// examples/bazel works as a workspace of its own, with this one as an external repository.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "fixtures/matrix/matrix.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;
using testing::Not;

class OtherWorkspace : public testing::Test {
 protected:
  // The copy is laid out as the checkout is, so the example's relative paths hold.
  OtherWorkspace() {
    scratch_.Output(
        R"sh(checkout=$(dirname "$(realpath "$DATA"/tools/rules/truestack_test.bzl)")/../..
        cp -r "$checkout"/{WORKSPACE,BUILD.bazel,.bazelversion,examples} . &&
        cp -r "$checkout"/{bench,fixtures,generators,golden,tools,unwind} . &&
        rm -f examples/bazel/bazel-* && export BUILD_WORKING_DIRECTORY=$PWD &&
        cd "$DATA" && ./install prefix)sh");
  }
  ~OtherWorkspace() override { Bazel("shutdown"); }

  // Its server runs beside the suite's, so it is kept small.
  CommandResult Bazel(const std::string& arguments) const {
    return scratch_.Run(
        "export XDG_CACHE_HOME=${XDG_CACHE_HOME:-'" + home_ + "'/.cache} PATH=" + prefix_ +
        "/bin:/usr/bin:/bin; cd examples/bazel && "
        "../../tools/bazel --host_jvm_args=-Xmx400m "
        "--host_jvm_args=-XX:+UseSerialGC --host_jvm_args=-XX:TieredStopAtLevel=1 " +
        arguments + " 2>&1");
  }
  std::string Log(const std::string& name) const {
    return scratch_.Output("cat examples/bazel/bazel-testlogs/" + name);
  }

  const std::string home_ = std::getenv("HOME");
  std::string prefix_ = "$PWD/prefix";
  const Scratch scratch_;
};

TEST_F(OtherWorkspace, PassesThenFailsOnWorseCfiUntilThatIsAccepted) {
  const CommandResult first = Bazel("test --config=installed //...");
  ASSERT_EQ(first.exit_code, 0) << first.output;
  EXPECT_THAT(Log("count_lines_stacks_test/test.log"), HasSubstr("15 lines\n"));
  EXPECT_THAT(Log("count_lines_stacks_test/test.log"), HasSubstr("dwarf,16384"));
  EXPECT_THAT(Log("count_lines_stacks_test/test.xml"), HasSubstr(R"(name="count_lines")"));
  EXPECT_THAT(Log("frame_walker_test/test.log"), HasSubstr("process  lib:"));
  EXPECT_THAT(Log("triangle_cfi_test/test.xml"), Not(HasSubstr("<failure")));

  scratch_.Output("sed -i 's/cfi_offset x30, -8/cfi_offset x30, -16/' examples/bazel/triangle.S");
  const std::string test_cfi = "test --config=installed :triangle_cfi_test";
  const CommandResult worse = Bazel(test_cfi);
  EXPECT_EQ(worse.exit_code, 3) << worse.output;
  EXPECT_THAT(worse.output, HasSubstr("worse    [program] triangle: was exact"));
  EXPECT_THAT(Log("triangle_cfi_test/test.xml"), HasSubstr(R"(name="triangle" time="0"><failure)"));

  const CommandResult update = Bazel("run --config=installed :triangle_cfi_test.update");
  EXPECT_EQ(update.exit_code, 0) << update.output;
  EXPECT_EQ(Bazel(test_cfi).exit_code, 0);

  const std::string audit = "test --config=installed :triangle_audit_test";
  const CommandResult found = Bazel(audit);
  EXPECT_EQ(found.exit_code, 3) << found.output;
  EXPECT_THAT(found.output,
              HasSubstr("\ntriangle.S:24: error: .eh_frame is wrong about the return"));
  EXPECT_THAT(found.output, HasSubstr("24 |         mov     x19, x0"));
  EXPECT_THAT(Log("triangle_audit_test/test.xml"), HasSubstr("<failure"));
  EXPECT_EQ(Bazel("run --config=installed :triangle_audit_test.update").exit_code, 0);
  EXPECT_EQ(Bazel(audit).exit_code, 0);

  // Bazel's sandbox hides this place from a test.
  const auto hidden = TemporaryDirectory::Create("/tmp").value();
  const auto expect_works_in = [&](const std::string& name, const std::string& placing) {
    prefix_ = hidden->path() + "/" + name;
    scratch_.Output(placing + " " + prefix_);
    const CommandResult run = Bazel(audit + " --nocache_test_results");
    EXPECT_EQ(run.exit_code, 0) << name << run.output;
  };
  expect_works_in("linked", "ln -s \"$PWD\"/prefix");
  expect_works_in("moved", "mv prefix");
}

TEST_F(OtherWorkspace, BuildsTheLibraryAndUnwindsWithIt) {
  if (!IsWideRun()) GTEST_SKIP() << "it compiles the library again, so it needs --config=wide";
  const CommandResult run = Bazel("run :own_stack");
  ASSERT_EQ(run.exit_code, 0) << run.output;
  EXPECT_THAT(run.output, testing::ContainsRegex(" PrintStack\n[0-9a-f]+ main\n.* _start\n$"));
}

TEST_F(OtherWorkspace, BuildsTruestackFromSourceAndTestsWithIt) {
  if (!IsWideRun()) GTEST_SKIP() << "it compiles truestack again, so it needs --config=wide";
  scratch_.Output("rm -r prefix");
  const CommandResult run = Bazel("test //...");
  ASSERT_EQ(run.exit_code, 0) << run.output;
  EXPECT_THAT(Log("count_lines_stacks_test/test.log"), HasSubstr("dwarf,16384"));
}

}  // namespace
}  // namespace truestack
