#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class DoctorCommand : public testing::Test {
 protected:
  // With a PATH of links to the real programs, after `change` has been made to it.
  CommandResult RunAfter(const std::string& change, const std::string& arguments) const {
    return scratch_.Run("mkdir bin && cd bin && ln -s /usr/bin/{qemu-*,aarch64-*,perf} . && " +
                        change + " && PATH=$PWD \"$DATA\"/truestack doctor " + arguments);
  }

  static std::string Break(const std::string& program, const std::string& script) {
    return "rm " + program + " && printf '#!/bin/sh\\n" + script + "\\n' >" + program +
           " && chmod +x " + program;
  }

  const Scratch scratch_;
};

TEST_F(DoctorCommand, FindsThatEveryArchitectureCanBeBuiltAndRecorded) {
  scratch_.Output("truestack doctor --json >found.json");
  EXPECT_EQ(scratch_.Output(R"(python3 -c '
import json
for arch, parts in json.load(open("found.json"))["architectures"].items():
    print(arch, {parts[part]["status"] for part in ["compiler", "qemu", "sysroot", "recorder", "libdw"]})
' | grep -c "{'ok'}")"),
            scratch_.Output("ls \"$DATA\"/tools/end_to_end/guest.* | wc -l"));
}

TEST_F(DoctorCommand, GivesTheCommandForAMissingPeerOrCompilerAndPasses) {
  const CommandResult result = RunAfter("true", "armv7 riscv64");
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.output, ContainsRegex("recorder +ok +the plugin"));
  EXPECT_THAT(result.output, HasSubstr("run: sudo apt-get install g++-arm-linux-gnueabihf\n"));
  EXPECT_THAT(result.output,
              ContainsRegex("perf +missing[^\n]*\n +run: truestack fetch-peers armv7"));
  EXPECT_THAT(result.output, ContainsRegex("perf +unavailable +Debian 12 has no such port"));
}

TEST_F(DoctorCommand, FailsWithoutQemuAndSaysWhatWasNotTried) {
  const CommandResult result = RunAfter("rm qemu-aarch64", "aarch64");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.output,
              ContainsRegex("qemu +missing[^\n]*\n +run: sudo apt-get install qemu-user"));
  EXPECT_THAT(result.output, ContainsRegex("recorder +untried"));
  EXPECT_THAT(result.output, ContainsRegex("libdw +untried"));
}

TEST_F(DoctorCommand, ShowsTheErrorOfACompilerThatFails) {
  const CommandResult result =
      RunAfter(Break("aarch64-linux-gnu-g++", "echo cc1plus is gone >&2; exit 4"), "aarch64");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.output,
              ContainsRegex("compiler +failed[^\n]*exited with 4:\n +cc1plus is gone"));
}

TEST_F(DoctorCommand, ShowsTheErrorOfAQemuThatAnswersButCannotRun) {
  const CommandResult result =
      RunAfter(Break("qemu-aarch64",
                     "case $1 in -version|-h*|--help) exec /usr/bin/qemu-aarch64 $1;; esac; echo "
                     "no memory >&2; exit 1"),
               "aarch64");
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
