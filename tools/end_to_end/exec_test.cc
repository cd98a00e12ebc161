// A command's programs behave as they would natively, and each is recorded and graded by its name.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "fixtures/matrix/matrix.h"
#include "generators/recorder/guest/bundle.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Exec : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  Exec() {
    Output("for each in \"$DATA\"/tools/end_to_end/exec_guest.*; do cp $each ${each##*.}; done");
    Output("cp " + host_ + " one && cp " + host_ + " two");
  }

  // `words` come after `truestack record`'s flags. In the native run, FOREIGN is a host's program.
  void ExpectAsNative(const std::string& flags, const std::string& words,
                      const std::string& foreign = "aarch64") const {
    const std::string environment =
        "env -i Z=1 A=x,y PATH=/usr/bin:/bin RUNFILES_DIR=$RUNFILES_DIR ";
    const auto run = [&](const std::string& arch, const std::string& prefix) {
      return Run("cp -f " + arch + " FOREIGN; " + environment + prefix + words +
                 " 3<&- 4<&- 5<&-; echo $? >status");
    };
    const CommandResult native = run(host_, "");
    const std::string status = Output("tr -d '\\n' <status");
    const CommandResult traced =
        run(foreign, "$DATA/truestack record --inherit-env --call-graph fp -c 5000 --expect-exit " +
                         status + " " + flags + " -- ");
    EXPECT_EQ(Output("cat status"), "0\n") << flags << " " << words << "\n" << traced.errors;
    EXPECT_EQ(traced.output, native.output) << flags << " " << words;
    EXPECT_NE(native.output, "");
  }

  json Check(const std::string& words) const {
    return json::parse(Output("truestack check --json " + words));
  }

  const std::string host_{HostArchitecture()->name};
};

// With the second, the shell runs natively and the foreign program under a QEMU that does not
// trace.
const char* const kChoices[] = {"", "--trace one"};

TEST_F(Exec, KeepsArgumentsEnvironmentDescriptorsSignalsAndStatus) {
  for (const char* flags : kChoices) {
    ExpectAsNative(flags,
                   "./one run ./FOREIGN -name run ./two '' run /proc/self/exe 'a b' report ''");
    ExpectAsNative(
        flags,
        "sh -c 'trap \"\" HUP PIPE; ./one nothing; B=2 ./FOREIGN run ./one x 9</dev/null "
        "| cat; ./two >&- <&-; exit $?'");
    ExpectAsNative(flags, "./one memory ./FOREIGN x memory ./two y");
  }
}

TEST_F(Exec, RunsEachArchitectureAndWordSize) {
  for (const Architecture* arch : ArchitecturesToRun({"i686", "armv7", "s390x"})) {
    ExpectAsNative("", "./one run ./FOREIGN a run ./FOREIGN b run ./two c",
                   std::string(arch->name));
  }
}

TEST_F(Exec, RunsScriptsAsTheKernelDoes) {
  Output(R"(printf '#! ./FOREIGN  an  argument \n' >inner; printf '#!./inner\n' >outer
            printf './one "$0" "$@"\n' >plain; printf '#!/bin/sh\n./outer a; ./plain b\n' >suite
            chmod +x inner outer plain suite)");
  for (const char* flags : kChoices) ExpectAsNative(flags, "./suite");
  ExpectAsNative("", "./outer c");
}

TEST_F(Exec, FailsAsItWouldNatively) {
  Output(R"(touch data; echo text >text; printf '#!/bin/sh\r\n' >crlf; printf '#!./loop\n' >loop
            chmod +x text crlf loop)");
  const std::string paths = " fail absent data text crlf loop . data/x ''";
  ExpectAsNative("", "./one" + paths);
  for (const char* flags : kChoices) ExpectAsNative(flags, "./one overlong ./two");
  for (const Architecture* arch : ArchitecturesToRun({"i686", "aarch64", "ppc64le"}))
    ExpectAsNative("", "./FOREIGN" + paths, std::string(arch->name));
}

TEST_F(Exec, AHandlersStackIsAligned) {
  for (const std::string arch : {"i686", "x86_64"}) {
    const json report = Check("-- ./" + arch + " signals");
    EXPECT_EQ(report["ungraded"], 0) << arch;
    Output("truestack record -c 1000 --trace one -- sh -c './one nothing && ./" + arch +
           " signals'");
  }
}

TEST_F(Exec, OneRecordingHasEachProgramOfAnArchitectureAndPerfReadsIt) {
  const CommandResult record = Run(
      "truestack record -c 300 --no-trace sh -E DATA=$DATA -- sh -c './one run ./two x nothing; " +
      GuestFor("armv7") + " | ./one nothing; " + GuestFor("armv7") + "; ./s390x nothing'");
  ASSERT_EQ(record.exit_code, 0) << record.errors;
  EXPECT_EQ(Output("ls perf.data* | xargs"),
            "perf.data perf.data.armv7 perf.data.armv7.truth perf.data.s390x "
            "perf.data.s390x.truth perf.data.truth\n");
  const json all = Check("");
  EXPECT_EQ(all["runs"], json({{"one", 2}, {"two", 1}}));
  EXPECT_EQ(all["other_architectures"].size(), 2);
  EXPECT_EQ(Check("-i perf.data.armv7")["runs"], json({{"guest.armv7", 2}}));
  const std::string fields = " script --hide-call-graph -F comm,pid,ip,dso";
  const std::string by_perf = Output("perf" + fields + " | awk '{print $1, $2, $NF}' | uniq");
  const std::string here = Output("printf %s \"$(pwd -P)\"");
  EXPECT_EQ(absl::StrReplaceAll(by_perf, {{here, ""}}),
            "one 1001 (/one)\ntwo 1001 (/two)\none 1002 (/one)\n");
  EXPECT_THAT(Output("perf script --show-task-events | grep PERF_RECORD"),
              ContainsRegex("COMM exec: two:1001/1001\n[^\n]*EXIT.1001:1001"));
}

TEST_F(Exec, AnArchitectureThatNoLongerRunsIsNotLeftBesideTheNewRecording) {
  const std::string record = "truestack record -c 300 -- sh -c 'test -e stop || ./s390x nothing'";
  Output(record + " && touch stop && " + record);
  EXPECT_EQ(Output("ls perf.data.s390x* | xargs"),
            "perf.data.s390x.old perf.data.s390x.old.truth\n");
}

TEST_F(Exec, AProgramOfAnotherArchitectureHasItsOwnSysrootAndExactStacks) {
  Output(
      "cp -rL $RUNFILES_DIR/truestack_bundle/sysroots/{i686,armv7} -t $(mkdir roots; echo roots)");
  const std::string command = " -- ./one run /bin/sh sh -c '" + GuestFor("i686") + "; " +
                              GuestFor("armv7") + "' 2>/dev/null";
  const json report = Check(
      "--no-trace sh --inherit-env --call-graph dwarf,65528 -L roots/i686 -L "
      "roots/armv7" +
      command);
  EXPECT_EQ(report["unwinders"]["engine"]["programs"].size(), 1);
  ASSERT_EQ(report["other_architectures"].size(), 2);
  for (const json& part : report["other_architectures"]) {
    const std::string arch = part["arch"];
    const json& engine = part["unwinders"]["engine"];
    EXPECT_THAT(engine["modules"].dump(), HasSubstr("/roots/" + arch + "/lib/"));
    EXPECT_GT(engine["programs"]["guest." + arch]["exact"], 0.99 * part["samples"].get<double>());
  }
  const CommandResult unused = Run("truestack check -L roots/armv7 -- " + GuestFor(host_));
  EXPECT_EQ(unused.exit_code, 2);
  EXPECT_THAT(unused.errors, HasSubstr("the sysroot lacks"));
}

TEST_F(Exec, PatternsChooseWhatIsTraced) {
  Output(R"(printf '#!/bin/sh\n./one nothing; env ./two nothing\n' >make; chmod +x make)");
  EXPECT_EQ(Check("-c 100 -- ./make")["runs"], json({{"one", 1}, {"two", 1}}));
  EXPECT_EQ(Check("-c 100 --trace 't*' -- ./make")["runs"], json({{"two", 1}}));
  const CommandResult none = Run("truestack check --trace three -- ./make");
  EXPECT_EQ(none.exit_code, 2);
  EXPECT_THAT(none.errors, ContainsRegex("no program was traced. These ran: .*one, .*two"));
}

TEST_F(Exec, AProgramThatIsNotTracedRunsOutsideQemu) {
  const std::string seen = Output(
      "truestack record -c 1000 --trace one -- sh -c 'cat /proc/$$/status /proc/$$/smaps; ./one "
      "nothing'");
  if (seen.find("Seccomp:\t2") == std::string::npos) GTEST_SKIP() << "exec cannot be trapped here";
  EXPECT_THAT(seen, Not(HasSubstr("truestack-plugin")));
}

TEST_F(Exec, IsNeverSpoiltByASignal) {
  for (const char* flags : {"", "--trace one", "--trace two"})
    Output(std::string("truestack record -c 100000 ") + flags +
           " -- sh -c './two nothing && ./one hurried ./two'");
}

TEST_F(Exec, AStoppedJobStaysStoppedUntilItIsContinued) {
  ExpectAsNative(
      "--trace one",
      "sh -c './one nothing; sh -c \"kill -STOP \\$\\$; echo second\" & until grep -q "
      "\"^State:.[Tt]\" /proc/$!/status; do :; done; sleep 0.1; echo first; kill -CONT $!; wait'");
}

TEST_F(Exec, OneThatCannotBeFollowedFailsTheCheck) {
  if (Run("unshare --user --net true").exit_code != 0) GTEST_SKIP() << "no user namespaces";
  const CommandResult result =
      Run("truestack check -c 1000 --trace one -- sh -c './one nothing; unshare --map-root-user "
          "--net ./one; true'");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.output, HasSubstr("cannot follow"));
}

TEST_F(Exec, ThePluginNeedsNoLibraryThatTheBundleLacks) {
  const std::string mapped = Output("truestack record -c 1000 -- sh -c 'cat /proc/$$/smaps; true'");
  EXPECT_THAT(mapped, HasSubstr("truestack-plugin"));
  EXPECT_THAT(mapped, Not(HasSubstr("libstdc++")));
}

TEST_F(Exec, ReportsAndBaselinesTellProgramsApart) {
  Output("cp \"$DATA\"/fixtures/wrong_table." + host_ + ".O2-nofp bad; cp -f bad two; cp -f " +
         GuestFor(host_) + " one");
  const std::string check = "truestack check --unwinder tables --no-trace sh ";
  const std::string both = " -- sh -c './one; ./two; ./aarch64 nothing'";
  EXPECT_THAT(Output(check + "--write-baseline base --junit j.xml" + both),
              ContainsRegex("by program +runs[^\n]*\none +1 [^\n]*\ntwo +1 "));
  EXPECT_THAT(Output("cat base"), HasSubstr("\nexact one main\n"));
  EXPECT_THAT(Output("cat j.xml"), HasSubstr("classname=\"tables.two\""));
  Output(check + "--baseline base" + both);

  // The same mistakes are new in another program.
  Output("cp -f bad one");
  const CommandResult worse = Run(check + "--baseline base" + both);
  EXPECT_EQ(worse.exit_code, 1);
  EXPECT_THAT(worse.output, HasSubstr("worse    one "));
  EXPECT_THAT(worse.output, Not(HasSubstr("worse    two ")));
  EXPECT_THAT(Run(check + "--baseline base -- sh -c './aarch64 nothing'").output,
              HasSubstr(host_ + " is in the baseline, but no program for it was sampled"));
}

TEST_F(Exec, ABaselineOfVersionOneStillEndsAtExec) {
  Output("cp \"$DATA\"/fixtures/wrong_table." + host_ + ".O2-nofp bad");
  const std::string check = "truestack check --unwinder tables ";
  const std::string command = " -- ./one run ./bad bad";
  Output(check + "--trace one --write-baseline new" + command + " && sed '1s/2/1/' new >old");
  EXPECT_EQ(Run(check + "--baseline new" + command).exit_code, 1);
  const CommandResult old = Run(check + "--baseline old" + command);
  EXPECT_EQ(old.exit_code, 0) << old.output;
  EXPECT_THAT(old.errors, HasSubstr("write it again to cover every program"));
}

TEST_F(Exec, TheCallersEnvironmentIsGivenOnlyOnRequestAndIsNotStored) {
  const std::string record = "SECRET=hidden LD_BIND_NOW=1 truestack record --call-graph fp ";
  EXPECT_THAT(Run(record + "-- ./one").output, Not(HasSubstr("hidden")));
  const std::string seen = Run(record + "--inherit-env -E HOME=/there -- ./one").output;
  for (const char* setting : {"SECRET=hidden\n", "LD_BIND_NOW=1\n", "HOME=/there\n"})
    EXPECT_THAT(seen, HasSubstr(setting));
  EXPECT_EQ(Run("grep -qa hidden perf.data").exit_code, 1);
}

TEST_F(Exec, AnInstructionThatQemuLacksIsNotTheProgramsFault) {
  for (const std::string command :
       {"-- ./x86_64 lacking", "-- ./x86_64 lacking handled", "-- sh -c './aarch64 lacking; true'",
        "--recorder stub -- ./i686 lacking",
        "--trace one -- sh -c './one nothing; ./i686 lacking; true'"}) {
    if (command.find("stub") != std::string::npos && !IsWideRun()) continue;
    const CommandResult result = Run("truestack check -c 1000 " + command);
    EXPECT_EQ(result.exit_code, 2) << command;
    EXPECT_THAT(result.errors, ContainsRegex("QEMU cannot run .* of /.* .bytes ff ff")) << command;
    EXPECT_EQ(result.output, "");
  }
  Output("truestack check -c 1000 -- ./x86_64 kill");
  for (const std::string deed : {"raise", "trap"}) {
    const CommandResult result = Run("truestack check -c 1000 -- ./x86_64 " + deed);
    EXPECT_EQ(result.exit_code, 1) << deed;
    EXPECT_THAT(result.output, HasSubstr("SIGILL"));
    EXPECT_THAT(result.errors, Not(HasSubstr("qemu: uncaught")));
  }
}

TEST_F(Exec, TheChildOfAThreadedProgramCanStartThreads) {
  Output("truestack check -c 100 -- ./one threads");
  Output("truestack check -c 100 --trace one -- sh -c './one nothing && ./aarch64 threads'");
}

TEST_F(Exec, ASanitizedProgramIsRefusedBeforeItTakesAllMemory) {
  Output("echo 'void __asan_init(void) {} int main() {}' | aarch64-linux-gnu-gcc -xc - -rdynamic");
  const CommandResult result = Run("truestack check -c 1000 -- sh -c ./a.out");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.errors, HasSubstr("a.out: QEMU cannot run a program that is built with a"));
}

}  // namespace
}  // namespace truestack
