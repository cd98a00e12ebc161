// Installing truestack, and the tools that build it.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;

// `bazel run` starts a program in its data directory, and tells it where the user was.
std::string Install(const std::string& arguments) {
  return R"((export BUILD_WORKING_DIRECTORY=$PWD; cd "$DATA" && ./install )" + arguments + ")";
}

TEST(Install, PutsOneFileThatWorksAloneUnderTheUsersPrefix) {
  const Scratch scratch;
  scratch.Output(Install("'a prefix'") + " && " + Install("\"$HOME/a prefix\""));
  EXPECT_EQ(scratch.Output("find . ! -type d -printf '%y %m %P\\n'"),
            "f 755 a prefix/bin/truestack\n");
  EXPECT_THAT(scratch.Output("env -i PATH=/usr/bin 'a prefix/bin/truestack' record -c 1000 -- " +
                             GuestFor("armv7")),
              HasSubstr("0 to 399"));
}

TEST(Install, RefusesAMissingOrUnusablePrefix) {
  const Scratch scratch;
  for (const std::string arguments : {"", "''", "a b", "--help", "file"}) {
    const CommandResult result = scratch.Run("touch file; " + Install(arguments));
    EXPECT_EQ(result.exit_code, 2) << arguments;
    EXPECT_THAT(result.errors, testing::MatchesRegex("[^\n]+\n"));
    EXPECT_EQ(scratch.Output("ls -A"), "file\n");
  }
}

TEST(BazelRun, PathsAreTheUsersUnlessAScriptWentElsewhere) {
  const Scratch scratch;
  const std::string record = " && truestack record -c 1000 -- " + GuestFor("armv7") + ")";
  const std::string start = "(export BUILD_WORKING_DIRECTORY=$PWD/user; cd ";
  scratch.Output("mkdir -p a.runfiles/main elsewhere");
  const CommandResult lost = scratch.Run(start + "a.runfiles/main" + record);
  EXPECT_EQ(lost.exit_code, 2);
  EXPECT_THAT(lost.errors, HasSubstr("/user: No such file or directory"));
  scratch.Output("mkdir user && " + start + "a.runfiles/main" + record + " && " + start +
                 "elsewhere" + record);
  EXPECT_EQ(scratch.Output("find . -name perf.data | sort"),
            "./elsewhere/perf.data\n./user/perf.data\n");
}

// A mock of Bazel's releases, on a machine without conda.
class BazelRelease : public testing::Test {
 protected:
  void SetUp() override {
    scratch_.Output(R"sh(set -e
      mkdir -p releases/1.2.3 bin
      for tool in bash chmod curl dirname mkdir mktemp mv rm sha256sum uname; do
        ln -s "$(command -v $tool)" bin/
      done
      cd releases/1.2.3
      for name in bazel-1.2.3-linux-{x86_64,arm64}; do
        printf '#!/bin/sh\necho mock\n' >$name
        sha256sum $name >$name.sha256
      done)sh");
  }

  CommandResult InstallBazel() const {
    return scratch_.Run(
        "PATH=$PWD/bin XDG_CACHE_HOME=$PWD/cache TRUESTACK_BAZEL_RELEASES=file://$PWD/releases "
        "\"$DATA\"/tools/setup/install_bazel.sh 1.2.3");
  }

  void ExpectRefusal(const std::string& message) const {
    const CommandResult result = InstallBazel();
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.errors, HasSubstr(message));
    EXPECT_EQ(result.output + scratch_.Output("find cache -type f"), "");
  }

  Scratch scratch_;
};

TEST_F(BazelRelease, IsDownloadedOnce) {
  const CommandResult first = InstallBazel();
  ASSERT_EQ(first.exit_code, 0) << first.errors;
  EXPECT_THAT(first.errors, HasSubstr("installing"));
  EXPECT_EQ(scratch_.Output(first.output), "mock\n");

  scratch_.Output("rm -r releases");
  const CommandResult second = InstallBazel();
  EXPECT_EQ(second.exit_code, 0);
  EXPECT_EQ(second.output, first.output);
  EXPECT_EQ(second.errors, "");
}

TEST_F(BazelRelease, MustMatchItsChecksum) {
  scratch_.Output("echo changed | tee -a releases/*/*64");
  ExpectRefusal("does not match its published checksum");
}

TEST_F(BazelRelease, MustHaveAChecksum) {
  scratch_.Output("rm releases/*/*.sha256");
  ExpectRefusal("cannot download");
}

TEST(PinnedRelease, MustMatchTheGivenChecksum) {
  const Scratch scratch;
  const std::string install =
      R"(echo tool >release; "$DATA"/tools/setup/install_release.sh "file://$PWD/release" tool )";
  EXPECT_EQ(scratch.Run(install + "$(echo other | sha256sum)").exit_code, 2);
  EXPECT_EQ(scratch.Output("ls"), "release\n");
  EXPECT_EQ(scratch.Output(install + "$(echo tool | sha256sum) && cat tool"), "tool\n");
}

}  // namespace
}  // namespace truestack
