// How a recorder is chosen, and what the GDB stub's recorder says of a guest that is hard on it.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class Stub : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  Stub() { Output("cp \"$DATA\"/tools/end_to_end/unruly_guest guest"); }

  // ./qemu is the real one, with `edit` applied to what it says of itself.
  void Disguise(const std::string& edit) const {
    Output("cat >qemu <<'END' && chmod +x qemu\n#!/bin/bash\nif (($# > 1)); then exec " +
           FindOnPath("qemu-aarch64").value() + " \"$@\"; fi\nqemu-aarch64 \"$1\" | sed '" + edit +
           "'\nEND");
  }

  void ExpectMessage(const std::string& words, int exit_code, const std::string& message) const {
    const CommandResult result = Run("truestack record -c 10 " + words);
    EXPECT_EQ(result.exit_code, exit_code) << words;
    EXPECT_THAT(result.errors, HasSubstr(message)) << words;
  }
};

TEST_F(Stub, IsChosenAndAnnouncedWhereThereAreNoPlugins) {
  Disguise("/^-plugin/d");
  const CommandResult result = Run("truestack check --json --qemu ./qemu -- ./guest");
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.errors,
            "truestack: " + Output("printf %s \"$(pwd -P)\"") +
                "/qemu has no plugins; recording through its GDB stub, which is much slower\n");
  EXPECT_THAT(result.output, testing::ContainsRegex("\"exact\": ?[1-9]"));
  ExpectMessage("--qemu ./qemu --recorder plugin -- ./guest", 2, "/qemu has no plugins");
}

TEST_F(Stub, IsNotChosenForAQemuOnPathThatHasNoPlugins) {
  Disguise("/^-plugin/d");
  const CommandResult result =
      Run("mv qemu qemu-aarch64; PATH=$PWD:$PATH truestack check -- ./guest");
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.errors, "");
}

TEST_F(Stub, IsChosenForVersionsThatThePluginCannotServe) {
  Disguise("s/version 7.2/version 8.2/");
  ExpectMessage("--qemu ./qemu -- ./guest", 0, "gives plugins no registers; recording through");
  Disguise("s/version 7.2/version 11.1/");
  ExpectMessage("--qemu ./qemu -- ./guest", 0, "newer plugin API");
}

TEST_F(Stub, NamesFilesAsTheyAreInsideAChroot) {
  const std::string in_chroot =
      "mkdir -p root && unshare --map-root-user --mount sh -c "
      "'mount --rbind / root && exec unshare --root=root --wd=\"$PWD\" \"$@\"' - ";
  if (Run(in_chroot + "true").exit_code != 0) GTEST_SKIP() << "no user namespaces";
  Output(in_chroot + "truestack record -c 1 --recorder stub -o chroot.data -- ./guest");
  const std::string files = Output("truestack script -F ip,dso -i chroot.data");
  EXPECT_THAT(files, HasSubstr("(" + Output("printf %s \"$(realpath guest)\"") + ")"));
}

TEST_F(Stub, CapturesWhatThePluginDoes) {
  const std::string script =
      " --seed 1 -- \"$DATA\"/tools/end_to_end/unruly_guest_with_start && truestack script "
      "--format jsonl";
  const CommandResult forced = Run("truestack record --recorder stub" + script);
  EXPECT_THAT(forced.errors, StartsWith("truestack: wrote"));
  EXPECT_THAT(forced.output, HasSubstr("\"main\""));
  const std::string untimed = " | sed 's/\"time\": *[0-9]*//' | sha256sum";
  EXPECT_EQ(Output("truestack script --format jsonl" + untimed),
            Output("truestack record" + script + untimed));
}

TEST_F(Stub, BadChoicesAreRefused) {
  ExpectMessage("--recorder gdb -- ./guest", 2, "expected auto, plugin or stub");
  ExpectMessage("--qemu ./absent -- ./guest", 2, "/absent: No such file");
  ExpectMessage("--qemu qemu-arm -- ./guest", 2, "not a qemu-aarch64");
}

TEST_F(Stub, TellsHowTheGuestEnded) {
  ExpectMessage("--recorder stub -- ./guest <<<fail", 1, "exited with status 3");
  ExpectMessage("--recorder stub -- ./guest <<<jump", 1, "was ended by signal");
  ExpectMessage("--recorder stub -- ./guest <<<break", 1, "was ended by signal 5");
  ExpectMessage("--recorder stub --timeout 0.5 -- ./guest <<<linger", 1, "stopped by the timeout");
}

TEST_F(Stub, TellsWhatItCannotFollow) {
  ExpectMessage("--recorder stub -- ./guest <<<exec", 1, "called exec");
  ExpectMessage("--recorder stub -- ./guest <<<daemon", 1, "only the parent is recorded");
  ExpectMessage("--recorder stub -- ./guest <<<raise", 0, "uses SIGTRAP");
  ExpectMessage("--recorder stub -- ./guest <<<close", 2, "closed the descriptor");
}

TEST_F(Stub, FollowsAThreadThatBlocksAndOutlivesTheFirst) {
  EXPECT_EQ(Output("truestack record --recorder stub --call-graph fp -- ./guest <<<threads"),
            "answered\n");
  EXPECT_THAT(Output("truestack script --format jsonl | tail -1"), HasSubstr("1001"));
}

}  // namespace
}  // namespace truestack
