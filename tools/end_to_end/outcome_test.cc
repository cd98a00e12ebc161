// `record` and `check` exit 0 only if the whole of a run was recorded and checked.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Outcome : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  Outcome() { Output("cp \"$DATA\"/tools/end_to_end/unruly_guest guest"); }

  void BuildBusyGuest(const std::string& triple, const std::string& flags = "-o busy") const {
    Output(triple + "-gcc -O2 \"$DATA\"/tools/end_to_end/busy_guest.c " + flags);
  }
  int ExitOf(const std::string& words) const { return Run("truestack " + words).exit_code; }
  void Expect(const std::string& words, int exit_code, const std::string& message) const {
    const CommandResult result = Run("truestack " + words);
    EXPECT_EQ(result.exit_code, exit_code) << words;
    EXPECT_THAT(result.output + result.errors, HasSubstr(message)) << words;
  }
};

struct End {
  std::string deed;
  std::string flags;  // That allow it.
  std::string words;
};

class OutcomeOf : public Outcome, public testing::WithParamInterface<End> {};

INSTANTIATE_TEST_SUITE_P(
    Ends, OutcomeOf,
    testing::Values(End{"fail", "--expect-exit 3", "exited with status 3"},
                    End{"break", "--expect-exit SIGTRAP", "ended by signal 5 (SIGTRAP"},
                    End{"kill", "--expect-exit kill", "ended by signal 9 (SIGKILL"},
                    End{"linger", "--expect-exit any", "stopped by the timeout"},
                    End{"exec", "--allow-unrecorded", "called exec"}),
    [](const auto& info) { return info.param.deed; });

TEST_P(OutcomeOf, AnAbnormalEndFailsUnlessItIsExpected) {
  const auto& [deed, flags, words] = GetParam();
  const std::string guest = std::string(deed == "linger" ? " --timeout 1"
                                        : deed == "exec" ? " --recorder stub"
                                                         : "") +
                            " -- ./guest <<<" + deed;
  Output("truestack check --write-baseline base -- ./guest && cp base good");
  Expect("check --write-baseline base --junit j.xml --html page.html" + guest, 1, words);
  EXPECT_EQ(Run("cmp base good").exit_code, 0);
  EXPECT_THAT(Output("grep '<failure' j.xml"), HasSubstr(words));
  EXPECT_THAT(Output("grep -o '\"problems\":.*\"texts\"' page.html"), HasSubstr(words));
  EXPECT_EQ(ExitOf("check " + flags + guest), 0);

  Expect("record" + guest, 1, words);
  EXPECT_THAT(Run("truestack check").output, HasSubstr(words));
  const json failed = json::parse(Run("truestack check --json").output);
  EXPECT_EQ(failed["passed"], false);
  EXPECT_THAT(failed["problems"][0]["message"].get<std::string>(), HasSubstr(words));
  EXPECT_EQ(ExitOf("convert -o small && truestack check -i small"), 1);
  EXPECT_EQ(ExitOf("check " + flags), 0);
  EXPECT_EQ(ExitOf("record " + flags + guest + " && truestack check"), 0);
}

TEST_F(Outcome, EveryReportSaysThatTheGuestEndedWell) {
  const std::string words = "The guest exited with status 0.";
  Expect("check --junit j.xml --html page.html -- ./guest", 0, words);
  EXPECT_THAT(Output("cat j.xml"), HasSubstr(words));
  EXPECT_THAT(Output("cat page.html"), HasSubstr(words));
  const json report = json::parse(Output("truestack check --json -- ./guest"));
  EXPECT_EQ(report["guest"]["exit_status"], 0);
  EXPECT_EQ(report["passed"], true);
  Expect("check --expect-exit 3 -- ./guest", 1, "status 0, but --expect-exit is 3");
}

TEST_F(Outcome, ADaemonIsNotKilledInSilence) {
  Expect("record -- ./guest <<<daemon", 0, "left processes running, which were killed");
  EXPECT_THAT(Run("truestack record -- ./guest").errors, testing::Not(HasSubstr("killed")));
}

TEST_F(Outcome, NothingToCheckIsNoSuccess) {
  Expect("check -c 1000000 -- ./guest", 2, "there are no samples to grade");
  Expect("check --unwinder cmd:true -- ./guest", 2, "no unwinder gave a stack");
  Expect("check --unwinder engine,cmd:./typo --write-baseline base -- ./guest", 2,
         "cmd:./typo is not installed");
  EXPECT_EQ(Run("test -e base").exit_code, 1);
}

TEST_F(Outcome, ARecordingThatLostSamplesIsRefusedEvenOnceConverted) {
  Output("truestack record -c 100 -- " + GuestFor("aarch64") + " && truncate -s 100000 perf.data");
  Expect("check", 2, "samples that its truth file lists");
  Output("truestack convert -o small");
  Expect("check -i small", 2, "samples that its truth file lists");
}

TEST_F(Outcome, ARecordingWhoseProgramIsGoneOrRebuiltFails) {
  for (const std::string capture : {"dwarf", "fp"}) {
    Output("cp -f " + GuestFor("x86_64") + " other && truestack record -c 10 --call-graph " +
           capture + " -- ./other && rm -f other");
    Expect("check", 1, "other is missing");
    Output("cp /bin/true other");
    Expect("check", 1, "other is not the file that ran");
  }
}

TEST_F(Outcome, TheChildOfPosixSpawnIsGraded) {
  for (const std::string triple : {"x86_64-linux-gnu", "aarch64-linux-gnu"}) {
    BuildBusyGuest(triple);
    EXPECT_EQ(json::parse(Output("truestack check --json -- ./busy spawn"))["ungraded"], 0)
        << triple;
  }
}

TEST_F(Outcome, APluginIsToldFromOneThatTakesItsNameAndIsMissedByABaseline) {
  BuildBusyGuest("aarch64-linux-gnu");
  BuildBusyGuest("aarch64-linux-gnu", "-shared -fPIC -DSIZE=16 -o small");
  BuildBusyGuest("aarch64-linux-gnu", "-shared -fPIC -DSIZE=9000 -o large");
  Output("truestack record --call-graph dwarf,16384 -- ./busy small large");
  const json report = json::parse(Run("truestack check --json").output);
  EXPECT_THAT(report["problems"].dump(), HasSubstr("plugin.node is not the file that ran"));
  EXPECT_EQ(report["unwinders"]["engine"]["wrong"], 0);
  EXPECT_THAT(Output("truestack script"), HasSubstr(" Work+")) << "the last build is still there";

  Output("truestack check --write-baseline base -- ./busy small");
  Output("truestack check --baseline base -- ./busy small");
  Expect("check --baseline base -- ./busy", 1, "plugin.node is in the baseline, but");
}

TEST_F(Outcome, ABaselineNeedsEachOfItsModulesAndOutlivesAFailedRun) {
  Output("truestack check --write-baseline base -- ./guest");
  Output("sed 's/^end$/exact libgone.so f\\nend/' base >wider && cp wider kept");
  Expect("check --baseline wider --write-baseline wider -- ./guest", 1,
         "libgone.so is in the baseline, but none of its code was sampled");
  EXPECT_EQ(Run("cmp wider kept").exit_code, 0);

  const std::string guest = " -- " + GuestFor("aarch64");
  Output("truestack check --write-baseline base" + guest + " && cp base kept");
  const std::string worse = "check --call-graph dwarf,8 --baseline base --write-baseline ";
  Expect(worse + "base" + guest, 1, "base: not written, since the check failed");
  EXPECT_EQ(Run("cmp base kept").exit_code, 0);
  EXPECT_EQ(ExitOf(worse + "new" + guest + "; test -s new"), 0);
  EXPECT_EQ(ExitOf("check --baseline new --write-baseline new" + guest + " && cmp new kept"), 0);
}

}  // namespace
}  // namespace truestack
