// Each way of installing gives a truestack that needs nothing of the system, or of the checkout.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;

const std::string kPackage = "\"$DATA\"/tools/package/truestack.deb";

// `bazel run` starts a program in its data directory, and tells it where the user was.
std::string Install(const std::string& arguments) {
  return R"((export BUILD_WORKING_DIRECTORY=$PWD; cd "$DATA" && ./install )" + arguments + ")";
}

void ExpectWorksAlone(const Scratch& scratch) {
  const auto run = [&](const std::string& arguments) {
    return scratch.Output("env -i PATH=/none TRUESTACK_BUNDLED_LIBC=1 'a prefix/bin/truestack' " +
                          arguments);
  };
  scratch.Output("cp " + GuestFor("aarch64") + " guest");
  EXPECT_THAT(run("record -c 1000 -- ./guest"), HasSubstr("0 to 399"));
  EXPECT_THAT(run("script"), HasSubstr("prefix/lib/truestack/sysroots/aarch64/"));
  EXPECT_THAT(run("check --unwinder libdw -i perf.data"), HasSubstr("0.188"));
  EXPECT_THAT(run("doctor armv7"), HasSubstr("comes with truestack, and has plugins"));
  const std::string texts = scratch.Output(
      "cd 'a prefix' && cat share/doc/truestack/{LICENSE,docs/script.md} lib/truestack/licenses/"
      "{qemu-user,libc6,libc6-armhf-cross,libabsl-dev,libdw1}.txt "
      "lib/truestack/licenses/common-licenses/GPL-2");
  EXPECT_THAT(texts, HasSubstr("Apache License"));
  EXPECT_THAT(texts, HasSubstr("GNU GENERAL PUBLIC LICENSE"));
}

// What bash would offer for the last of the words.
std::string Offered(const Scratch& scratch, const std::string& words) {
  return scratch.Output(
      "source 'a prefix/share/bash-completion/completions/truestack'; COMP_WORDS=(truestack " +
      words + "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _truestack; echo -n ${COMPREPLY[*]}");
}

void ExpectDescribesItself(const Scratch& scratch) {
  EXPECT_EQ(Offered(scratch, "rep"), "report repro");
  EXPECT_EQ(Offered(scratch, "report --h"), "--html --header --help");
  EXPECT_EQ(Offered(scratch, "script --format p"), "perf pprof");
  EXPECT_EQ(Offered(scratch, "script --format = f"), "folded");
  EXPECT_EQ(Offered(scratch, "record -- ls --"), "");
  // Prints each flag of --help that a file lacks.
  EXPECT_EQ(
      scratch.Output(R"(cd 'a prefix/share' && sed 's/\\-/-/g' man/man1/truestack.1 > ~/page &&
      for command in $(sed -n 's/^.SS truestack ..//p' ~/page); do truestack $command --help; done |
        grep -oE '^  (-.,)?--[a-z-]+' | sed 's/.*--/--/' | sort -u | grep -vx -e --help > ~/flags &&
      (($(wc -l < ~/flags) > 40)) &&
      for file in ~/page zsh/*/_truestack bash-completion/*/truestack; do
        for flag in $(< ~/flags); do grep -q -e $flag $file || echo $file $flag; done; done)"),
      "");
}

TEST(Install, WorksAloneAndReplacesAnOlderOne) {
  const Scratch scratch;
  scratch.Output(Install("'a prefix'") + " && touch 'a prefix/lib/truestack/stale' && " +
                 Install("\"$HOME/a prefix\""));
  EXPECT_EQ(scratch.Output("cd 'a prefix' && ls -A bin lib lib/truestack | xargs"),
            "bin: truestack lib: truestack lib/truestack: host licenses qemu sysroots\n");
  ExpectWorksAlone(scratch);
  ExpectDescribesItself(scratch);
}

TEST(Install, RefusesAMissingOrUnusablePrefix) {
  const Scratch scratch;
  scratch.Output("touch file; mkdir -p used/lib/truestack; touch used/lib/truestack/mine");
  for (const std::string arguments : {"", "''", "a b", "--help", "file", "a:b", "used"}) {
    const CommandResult result = scratch.Run(Install(arguments));
    EXPECT_EQ(result.exit_code, 2) << arguments;
    EXPECT_THAT(result.errors, testing::MatchesRegex("[^\n]+\n"));
    EXPECT_EQ(scratch.Output("find . ! -type d | sort"), "./file\n./used/lib/truestack/mine\n");
  }
}

TEST(Archive, WorksWhereverItIsMovedAndThroughALink) {
  const Scratch scratch;
  scratch.Output("tar -xf \"$DATA\"/tools/package/truestack.tar.gz && mv truestack 'a prefix'");
  ExpectWorksAlone(scratch);
  EXPECT_THAT(scratch.Output("ln -s 'a prefix/bin/truestack' link && env -i ./link doctor s390x"),
              HasSubstr("a prefix/lib/truestack/qemu/qemu-s390x"));
}

TEST(Package, DependsOnNothingAndWorksAlone) {
  const Scratch scratch;
  EXPECT_EQ(scratch.Output("dpkg-deb --field " + kPackage + " Depends"), "\n");
  EXPECT_EQ(scratch.Output("truestack --version"),
            "truestack " + scratch.Output("dpkg-deb --field " + kPackage + " Version"));
  scratch.Output("dpkg-deb --extract " + kPackage + " root && mv root/usr 'a prefix'");
  ExpectWorksAlone(scratch);
}

}  // namespace
}  // namespace truestack
