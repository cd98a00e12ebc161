// However `record` or `check` is ended, no QEMU lives on, and earlier output stays as it was.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

class Interruption : public testing::TestWithParam<std::string> {
 protected:
  Interruption() {
    scratch_.Output(
        "cp \"$DATA\"/tools/end_to_end/unruly_guest guest && mkfifo pipe && mkdir tmp && "
        "truestack record -c 10 -- ./guest");
    before_ = Files();
  }

  std::string Files() const { return scratch_.Output("sha256sum perf.data*; find . | sort"); }
  std::string Command(const std::string& words) const {
    return "truestack " + words + " --recorder " + GetParam() + " -- ./guest ";
  }

  // Every QEMU holds the pipe open, so `cat` ends only once they all have. A target with a minus is
  // the whole job, which is what a terminal signals.
  void ExpectCleanEnd(const std::string& command, const std::string& signal,
                      const std::string& target, int exit_code) const {
    const CommandResult result = scratch_.Run(
        "set -m; TMPDIR=$PWD/tmp " + command + "<<<linger &>pipe & job=$!; exec <pipe; " +
        "read -r line; echo $line; kill -s " + signal + " -- " + target +
        "; timeout 20 cat || echo QEMU lives on; wait $job");
    EXPECT_EQ(result.output, "ready\n") << command << signal << " " << target;
    EXPECT_EQ(result.exit_code, exit_code) << command << signal << " " << target;
    EXPECT_EQ(Files(), before_);
  }

  void ExpectCleanEnds(const std::string& command) const {
    ExpectCleanEnd(command, "INT", "-$job", 130);
    ExpectCleanEnd(command, "TERM", "$job", 143);
    ExpectCleanEnd(command, "KILL", "$job", 137);
  }

  Scratch scratch_;
  std::string before_;
};

INSTANTIATE_TEST_SUITE_P(Recorders, Interruption, testing::Values("plugin", "stub"),
                         [](const auto& info) { return info.param; });

TEST_P(Interruption, OfRecord) { ExpectCleanEnds(Command("record -c 1000")); }

TEST_P(Interruption, OfCheck) { ExpectCleanEnds(Command("check -c 1000")); }

// A user whose ID is not mapped may make no namespace.
TEST_P(Interruption, WithNoPidNamespace) {
  if (scratch_.Run("unshare --user true").exit_code != 0) GTEST_SKIP() << "cannot drop that right";
  const std::string command = "unshare --user " + Command("record -c 1000");
  ExpectCleanEnds(command);
  ExpectCleanEnd(command, "KILL", "-$job", 137);
  EXPECT_THAT(scratch_.Run(command).errors, testing::HasSubstr("refused a PID namespace"));
}

// The small file system lasts only as long as its namespace, so its files are copied back out.
TEST_P(Interruption, ByAFullDisk) {
  const std::string on_small_disk =
      "unshare --map-root-user --mount bash -c 'mount -t tmpfs -o size=256k tmpfs tmp || exit; ";
  if (scratch_.Run(on_small_disk + "'").exit_code != 0) GTEST_SKIP() << "cannot mount a tmpfs";
  const CommandResult result =
      scratch_.Run(on_small_disk + "mv perf.data* tmp; " +
                   Command("record -o tmp/perf.data --call-graph dwarf,65528 -c 1") +
                   "<<<linger; status=$?; mv tmp/* .; exit $status' | timeout 20 cat");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_EQ(result.errors, "truestack: tmp/perf.data: No space left on device\n");
  EXPECT_EQ(Files(), before_);
}

}  // namespace
}  // namespace truestack
