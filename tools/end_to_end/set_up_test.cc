// Fetching the tools that build truestack, and running it through Bazel.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;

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

// A mock of a Debian mirror, and a lock that pins its one package.
class DebianMirror : public testing::Test {
 protected:
  void SetUp() override {
    scratch_.Output(R"sh(set -e
      mkdir -p package/{DEBIAN,usr/lib} mirror/pool/main/t
      echo text >package/usr/lib/file
      ln -s /usr/lib/file package/usr/lib/link
      printf '%s\n' 'Package: tool' 'Version: 1' 'Architecture: all' >package/DEBIAN/control
      dpkg-deb -Zxz --build package mirror/pool/main/t/tool_1+b1_all.deb >/dev/null 2>&1
      cp "$DATA"/generators/packages/unpack_debian.sh .
      echo "$(cat mirror/pool/main/t/* | sha256sum | cut -c-64) amd64 t/tool_1+b1_all.deb a,tools,b" \
        >debian.lock)sh");
  }

  CommandResult Unpack(const std::string& arguments) const {
    return scratch_.Run(
        "XDG_CACHE_HOME=$PWD/cache TRUESTACK_DEBIAN_MIRROR=file://$PWD/mirror/ "
        "./unpack_debian.sh " +
        arguments);
  }

  Scratch scratch_;
};

TEST_F(DebianMirror, IsAskedOnceAndLinksStayInsideTheRoot) {
  const CommandResult first = Unpack("amd64 tools");
  ASSERT_EQ(first.exit_code, 0) << first.errors;
  EXPECT_EQ(scratch_.Output("cat cache/truestack/debian-12/tools-amd64/usr/lib/link"), "text\n");
  scratch_.Output("rm -r mirror");
  EXPECT_EQ(Unpack("amd64 tools").output, first.output);
  EXPECT_EQ(Unpack("amd64 a,b 'else where'").exit_code, 0);
  EXPECT_EQ(scratch_.Output("cat 'else where'/usr/lib/link"), "text\n");
}

TEST_F(DebianMirror, GivesNothingThatIsNotPinned) {
  const auto expect_refusal = [&](const std::string& arguments, const std::string& message) {
    const CommandResult result = Unpack(arguments);
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.errors, HasSubstr(message));
    EXPECT_EQ(result.output + scratch_.Output("find . -path './cache/*' -type f -size +0"), "");
  };
  expect_refusal("amd64 tool", "has no set tool for amd64");
  expect_refusal("arm64 tools", "has no set tools for arm64");
  scratch_.Output("echo changed | tee -a mirror/pool/main/t/*");
  expect_refusal("amd64 tools", "does not match its checksum");
  scratch_.Output("rm mirror/pool/main/t/*");
  expect_refusal("amd64 tools", "cannot download");
}

}  // namespace
}  // namespace truestack
