#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class DoctorCommand : public testing::Test {
 protected:
  // `programs` are on its PATH, and nothing else is.
  CommandResult RunWith(const std::string& programs, const std::string& arguments) const {
    return scratch_.Run("mkdir bin && cd bin && " + programs +
                        " && PATH=$PWD \"$DATA\"/truestack doctor " + arguments);
  }
  // The same for a truestack that has lost what came with it.
  CommandResult RunCopyWith(const std::string& programs, const std::string& arguments) const {
    return scratch_.Run("cp \"$DATA\"/truestack copy && mkdir bin && cd bin && " + programs +
                        " && env -i PATH=$PWD ../copy doctor " + arguments);
  }

  static std::string Script(const std::string& name, const std::string& text) {
    return "printf '#!/bin/sh\\n" + text + "\\n' >" + name + " && chmod +x " + name;
  }

  const std::string qemu_ = FindOnPath("qemu-aarch64").value();
  const Scratch scratch_;
};

TEST_F(DoctorCommand, FindsThatEveryArchitectureCanBeRecorded) {
  scratch_.Output("truestack doctor --json >found.json");
  EXPECT_EQ(scratch_.Output(R"(python3 -c '
import json
for arch, parts in json.load(open("found.json"))["architectures"].items():
    print(arch, {parts[part]["status"] for part in ["qemu", "sysroot", "recorder", "libdw"]})
' | grep -c "{'ok'}")"),
            scratch_.Output("ls \"$DATA\"/tools/end_to_end/guest.* | wc -l"));
}

TEST_F(DoctorCommand, NamesItsQemuWhereThatCameFromAndWhetherItHasPlugins) {
  const std::string text = scratch_.Output("truestack doctor aarch64");
  EXPECT_THAT(text, ContainsRegex("compiler +ok +aarch64-linux-gnu-g"));
  EXPECT_THAT(text, ContainsRegex("qemu +ok +/[^\n]*/qemu/qemu-aarch64\n +qemu-aarch64 version "
                                  "[^\n]*\n +comes with truestack, and has plugins\n"));
  const std::string without =
      Script("qemu-aarch64",
             "case $1 in -version|-h) " + qemu_ + " $1 | /bin/sed /^-plugin/d;; *) exit 1;; esac");
  EXPECT_THAT(RunCopyWith(without, "--json aarch64").output,
              HasSubstr(R"(/bin/qemu-aarch64","origin":"found on PATH","plugins":false)"));
}

TEST_F(DoctorCommand, GivesTheCommandForAMissingPeerOrCompilerAndPasses) {
  const CommandResult result = RunWith("true", "armv7 riscv64");
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.output, ContainsRegex("recorder +ok +the plugin"));
  EXPECT_THAT(result.output, HasSubstr("run: sudo apt-get install g++-arm-linux-gnueabihf\n"));
  EXPECT_THAT(result.output,
              ContainsRegex("perf +missing[^\n]*\n +run: truestack fetch-peers armv7"));
  EXPECT_THAT(result.output, ContainsRegex("perf +unavailable +Debian 12 has no riscv64 programs"));
}

TEST_F(DoctorCommand, FailsWithoutQemuAndSaysWhatWasNotTried) {
  const CommandResult result = RunCopyWith("true", "aarch64");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.output,
              ContainsRegex("qemu +missing[^\n]*\n +run: tools/bazel run //:install"));
  EXPECT_THAT(result.output, ContainsRegex("recorder +untried"));
  EXPECT_THAT(result.output, ContainsRegex("libdw +untried"));
}

TEST_F(DoctorCommand, ShowsTheErrorOfACompilerThatFails) {
  const CommandResult result =
      RunWith(Script("aarch64-linux-gnu-g++", "echo cc1plus is gone >&2; exit 4"), "aarch64");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.output,
              ContainsRegex("compiler +failed[^\n]*exited with 4:\n +cc1plus is gone"));
}

TEST_F(DoctorCommand, ShowsTheErrorOfAQemuThatAnswersButCannotRun) {
  const CommandResult result = scratch_.Run(
      "mkdir -p prefix/{bin,lib} && cp \"$DATA\"/truestack prefix/bin && cd prefix/lib && "
      "cp -r \"$RUNFILES_DIR\"/truestack_bundle truestack && cd truestack/host && rm ld.so && " +
      Script("ld.so",
             "case $5 in -version|-h) exec " + qemu_ + " $5;; esac; echo no memory >&2; exit 1") +
      " && ../../../bin/truestack doctor aarch64");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.output, HasSubstr("no memory"));
}

TEST_F(DoctorCommand, RefusesAnUnknownArchitecture) {
  const CommandResult result = scratch_.Run("truestack doctor vax");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.errors, HasSubstr("no architecture 'vax'"));
}

}  // namespace
}  // namespace truestack
