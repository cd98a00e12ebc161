// Grades real peers and mock ones, as a user would.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "fixtures/matrix/matrix.h"
#include "generators/recorder/guest/bundle.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using nlohmann::json;
using testing::HasSubstr;

const std::string kHost(HostArchitecture()->name);
const std::string kForeign = kHost == "aarch64" ? "x86_64" : "aarch64";
const std::string kAsJson = "truestack script --format jsonl -i \"$1\"";

std::string Fixture(const std::string& name, const std::string& arch) {
  return "\"$DATA\"/fixtures/" + name + "." + arch + ".O2-nofp";
}

class Peers : public testing::Test {
 protected:
  json Check(const std::string& arguments, const std::string& before = "", int exit_code = 0) {
    const CommandResult run = scratch_.Run(before + " truestack check --json " + arguments);
    EXPECT_EQ(run.exit_code, exit_code) << arguments << run.errors;
    const json result = json::parse(run.output);
    samples_ = result["samples"];
    return result["unwinders"];
  }

  void Record(const std::string& arch = kHost, const std::string& flags = "") {
    scratch_.Output("truestack record -c 307 " + flags + " -- " + GuestFor(arch));
  }

  void WriteMock(const std::string& script) {
    std::ofstream(scratch_.PathOf("mock")) << "#!/bin/bash\n" << script << "\n";
    scratch_.Output("chmod +x mock");
  }

  json CheckMock(const std::string& script, const std::string& flags = "", int exit_code = 0) {
    WriteMock(script);
    const json unwinders = Check("--unwinder cmd:./mock,engine " + flags, "", exit_code);
    EXPECT_GT(ShareExact(unwinders["engine"]), 0.95) << "the run goes on";
    return unwinders["cmd:./mock"];
  }

  double ShareExact(const json& tally) const { return tally["exact"].get<double>() / samples_; }

  // Of the sites in the modules whose paths end so.
  static double ShareExactIn(const json& unwinder, const std::string& suffix) {
    for (const auto& [path, tally] : unwinder["modules"].items()) {
      if (!path.ends_with(suffix)) continue;
      double sites = 0;
      for (const char* key : {"exact", "incomplete", "silent", "wrong"})
        sites += tally[key].get<double>();
      return tally["exact"].get<double>() / sites;
    }
    return 0;
  }

  Scratch scratch_;
  int samples_ = 0;
};

TEST_F(Peers, FollowALibraryThatTakesAnothersPlace) {
  const json unwinders = Check("--unwinder libdw,libunwind,perf -- " + Fixture("dlopen", kHost),
                               "mkdir tmp; TMPDIR=$PWD/tmp");
  for (const char* name : {"libdw", "libunwind", "perf"}) {
    EXPECT_GT(ShareExact(unwinders[name]), 0.9) << name;
    EXPECT_THAT(unwinders[name]["version"].get<std::string>(), testing::ContainsRegex("[0-9]\\."));
  }
  for (const char* name : {"libdw", "libunwind"}) {
    EXPECT_GT(ShareExactIn(unwinders[name], ".1.so"), 0);
    EXPECT_EQ(ShareExactIn(unwinders[name], ".1.so"), ShareExactIn(unwinders[name], ".2.so"));
  }
  EXPECT_EQ(scratch_.Output("ls -A tmp"), "");
}

TEST_F(Peers, LibdwFollowsForksOfOtherArchitectures) {
  for (const char* arch : {"i686", "aarch64"}) {
    const json libdw = Check("--unwinder libdw -- " + Fixture("fork", arch))["libdw"];
    EXPECT_GT(ShareExact(libdw), 0.9) << arch;
    EXPECT_EQ(libdw["silent"], 0) << "it has no way to say that it stopped";
    EXPECT_EQ(libdw["unanswered"], 0);
  }
}

TEST_F(Peers, FindFilesThatHaveMovedToASymfs) {
  scratch_.Output("cp " + GuestFor(kHost) + " guest && truestack record -c 307 -- ./guest");
  const json before = Check("--unwinder libdw,libunwind,perf");
  scratch_.Output("mkdir -p root$PWD && mv guest root$PWD");
  const json after = Check("--unwinder libdw,libunwind,perf --symfs root --symfs /");
  for (const char* name : {"libdw", "libunwind", "perf"}) {
    EXPECT_GT(ShareExactIn(after[name], "/guest"), 0.5) << name;
    EXPECT_EQ(after[name]["modules"], before[name]["modules"]) << name;
  }
}

TEST_F(Peers, OtherArchitecturesRunTheirOwnBuilds) {
  const std::vector<std::string> archs =
      CasesToRun<std::string>({"i686", "armv7", "aarch64"}, std::identity(), {"aarch64"});
  const CommandResult fetch =
      scratch_.Run("XDG_CACHE_HOME= truestack fetch-peers " + (IsWideRun() ? "" : archs.front()));
  if (fetch.errors.find("cannot download") != std::string::npos) GTEST_SKIP() << fetch.errors;
  ASSERT_EQ(fetch.exit_code, 0) << fetch.errors;
  for (const std::string& arch : archs) {
    Record(arch);
    const json unwinders = Check("--unwinder libunwind,perf", "XDG_CACHE_HOME=");
    for (const char* name : {"libunwind", "perf"}) {
      EXPECT_EQ(unwinders[name]["status"], "graded") << arch << unwinders[name];
      EXPECT_EQ(unwinders[name]["unanswered"], 0) << arch << name;
      EXPECT_LT(unwinders[name]["wrong"].get<int>(), samples_ / 10) << arch << name;
      // Debian's libraries for armv7 have almost no tables, so there a stack is little but its PC.
      if (arch == "armv7") continue;
      EXPECT_GE(ShareExact(unwinders[name]), 0.85) << arch << name;
    }
    EXPECT_GT(unwinders["libunwind"]["right_callers"].get<int>(), samples_ / 20) << arch;
  }

  // Each kind of report takes each kind of peer.
  const std::vector<std::string> peers = {"framehop", "libgcc", "llvm-libunwind",
                                          "libunwind-local"};
  const std::string check = "--unwinder " + absl::StrJoin(peers, ",");
  Record("aarch64");
  const json unwinders =
      Check(check + " --write-baseline all --junit junit --html page", "XDG_CACHE_HOME=");
  Check(check + " --baseline all", "XDG_CACHE_HOME=");
  scratch_.Output("truestack repro --sample $((" + std::to_string(samples_) +
                  " - 1)) -o last.repro");
  for (const std::string& peer : peers) {
    EXPECT_GT(unwinders[peer]["right_callers"].get<int>(), samples_ / 2) << peer;
    for (const std::string file : {"all", "junit", "page"})
      EXPECT_THAT(scratch_.Output("cat " + file), HasSubstr(peer)) << file;
  }
  const json reproduced = Check(check + " -i last.repro", "XDG_CACHE_HOME=");
  for (const std::string& peer : peers) EXPECT_EQ(reproduced[peer]["right_callers"], 1) << peer;
}

TEST_F(Peers, TheNewestIsHeldToTheBaselineOfAnEarlierVersion) {
  if (!IsWideRun()) GTEST_SKIP() << "Debian's newest packages change by the day";
  scratch_.Output("XDG_CACHE_HOME= truestack fetch-peers --newest " + kHost);
  Record();
  Check("--unwinder libdw --write-baseline old");
  const json newest =
      Check("--unwinder libdw@newest,libunwind@newest,perf@newest,libunwind-local@newest",
            "XDG_CACHE_HOME=");
  for (const auto& [name, unwinder] : newest.items())
    EXPECT_GT(unwinder["right_callers"].get<int>(), samples_ / 2) << name;
  EXPECT_NE(newest["libdw@newest"]["version"], "0.188");
  Check("--unwinder libdw@newest --baseline old", "XDG_CACHE_HOME=");
}

TEST_F(Peers, AreAlsoScoredAtTheSitesThatCallsReturnTo) {
  std::ofstream(scratch_.PathOf("calls.s")) << R"(
      _start: .globl _start; .cfi_startproc; .cfi_undefined %rip
        call right; call right; call wrong; mov $60, %eax; xor %edi, %edi; syscall; .cfi_endproc
      right: .cfi_startproc; nop; ret; .cfi_endproc
      wrong: .cfi_startproc; push $0; call right; pop %rax; ret; .cfi_endproc)";
  scratch_.Output("x86_64-linux-gnu-gcc -static -nostdlib -z noexecstack calls.s -o calls");
  const json libdw = Check("--unwinder libdw -- ./calls")["libdw"];
  EXPECT_EQ(libdw["at_calls"]["exact"], 3);
  EXPECT_EQ(libdw["at_calls"]["incomplete"], 1);
}

TEST_F(Peers, OneThatIsNotInstalledIsNamedAndNotScored) {
  Record(kForeign);
  const json unwinders = Check("--unwinder libunwind,perf,cmd:absent,engine", "XDG_CACHE_HOME=", 2);
  for (const char* name : {"libunwind", "perf", "cmd:absent"}) {
    EXPECT_EQ(unwinders[name]["status"], "not-installed");
    EXPECT_FALSE(unwinders[name].contains("exact"));
  }
  EXPECT_GT(samples_, 100);
  EXPECT_THAT(scratch_.Run("XDG_CACHE_HOME= truestack check --unwinder perf").errors,
              HasSubstr("not installed: run `truestack fetch-peers " + kForeign + "`"));
  Record();
  const json host = Check("--unwinder libunwind,perf",
                          "touch libunwind.so.8; LD_LIBRARY_PATH=$PWD PATH=$DATA", 2);
  EXPECT_EQ(host["libunwind"]["status"], "not-installed");
  EXPECT_EQ(host["perf"]["status"], "not-installed");
}

TEST_F(Peers, ALibraryThatCrashesOrHangsLosesOnlyThoseSamples) {
  Record();
  const std::string preload = "LD_PRELOAD=$DATA/tools/end_to_end/faulty_libdw.so FAULT=";
  const json crashed = Check("--unwinder libdw", preload + "crash")["libdw"];
  EXPECT_EQ(crashed["status"], "crashed");
  EXPECT_THAT(crashed["message"].get<std::string>(), HasSubstr("at sample 99: ended by signal 6"));
  EXPECT_EQ(crashed["unanswered"], samples_ / 100);
  EXPECT_GT(ShareExact(crashed), 0.9);
  const json hung = Check("--unwinder libdw --peer-timeout 2", preload + "hang", 1)["libdw"];
  EXPECT_EQ(hung["status"], "hung");
  EXPECT_EQ(hung["unanswered"], samples_ - 198);
}

TEST_F(Peers, ACommandIsGradedInEitherFormat) {
  for (const char* arch : {"i686", "x86_64", "armv7", "aarch64"}) {
    Record(arch);
    const json engine = Check("")["engine"];
    EXPECT_EQ(CheckMock(kAsJson)["modules"], engine["modules"]) << arch;
    EXPECT_EQ(CheckMock("truestack script -i \"$1\" | sed 's/$/\\r/'")["exact"], engine["exact"])
        << arch;
  }
}

TEST_F(Peers, AreNotToldOfAFifo) {
  scratch_.Output("cp " + GuestFor(kHost) +
                  " guest; truestack record -c 307 -- ./guest; rm -f guest; mkfifo guest");
  WriteMock("truestack info --json -i \"$1\" >info");
  scratch_.Run("truestack check --unwinder cmd:./mock");
  EXPECT_THAT(scratch_.Output("cat info"), HasSubstr("/guest/not-a-file"));
}

TEST_F(Peers, InlinedLinesAreNotFrames) {
  Record();
  const json unwinders = Check("--unwinder 'perf,cmd:perf script --inline -i'");
  // perf does not mark a function that is inlined into a part of itself.
  EXPECT_NEAR(ShareExact(unwinders["cmd:perf script --inline -i"]), ShareExact(unwinders["perf"]),
              0.02);
}

TEST_F(Peers, TheExampleWorks) {
  Record("aarch64", "--call-graph fp");
  const json example =
      Check("--unwinder cmd:./example",
            "cp $DATA/golden/check/peers/example_peer.py example;")["cmd:./example"];
  EXPECT_GT(ShareExact(example), 0.3);
  EXPECT_GT(example["gap"], 0) << "a chain skips the caller of a leaf";
}

TEST_F(Peers, AScriptIsGivenEachSampleAsJson) {
  const std::string example = "jsonl:\"$DATA\"/examples/script/frame_pointers.py";
  const json walked =
      *Check("--unwinder " + example + " -- \"$DATA\"/fixtures/leaf.aarch64.O2-fp").begin();
  EXPECT_EQ(walked["unanswered"], 0);
  EXPECT_GT(ShareExact(walked), 0.2);

  // It answers only if the file of the PC's mapping has the ELF magic, and dies once.
  Record(kHost, "--call-graph fp");
  WriteMock(R"(exec python3 -c 'import json, os, sys
for line in sys.stdin:
    sample = json.loads(line)
    if not os.path.exists("died"):
        open("died", "w"); sys.exit(3)
    [path] = [m["path"] for m in sample["mappings"] if int(m["start"], 16) <= int(sample["pc"], 16) < int(m["end"], 16)]
    assert open(path, "rb").read(4) == b"\x7fELF" and sample["chain"][0] == sample["pc"]
    print(json.dumps({"frames": [{"address": sample["pc"]}]}), flush=True)')");
  const json mock = Check("--unwinder jsonl:./mock")["jsonl:./mock"];
  EXPECT_EQ(mock["message"], "at sample 0: exited with status 3");
  EXPECT_EQ(mock["unanswered"], 1);
  WriteMock("while read -r; do echo nonsense; done");
  EXPECT_THAT(scratch_.Run("truestack check --unwinder jsonl:./mock").errors,
              HasSubstr("jsonl:./mock: malformed answer: not a JSON object: \"nonsense\""));
}

TEST_F(Peers, APeersLiesAreCountedAndDoNotFailTheCheck) {
  Record();
  EXPECT_EQ(CheckMock(kAsJson + R"( | sed 's/"address":"0x/&f/')")["wrong"], samples_);
  EXPECT_GT(CheckMock(kAsJson + R"( | sed 's/"sample"}.*/"sample"}]}/')")["silent"],
            samples_ * 0.9);
  const json skipping = CheckMock(kAsJson + " | sed -n '1~2p'");
  EXPECT_EQ(skipping["unanswered"], samples_ / 2);
  EXPECT_EQ(skipping["wrong"], 0);
}

TEST_F(Peers, ACommandThatCrashesOrHangsKeepsItsScoreSoFar) {
  Record();
  const std::string ten = kAsJson + " | sed -n 1,10p; printf '{\"time'; ";
  const json crashed = CheckMock(ten + "echo oops >&2; kill -SEGV $$", "", 1);
  EXPECT_EQ(crashed["status"], "crashed");
  EXPECT_THAT(crashed["message"].get<std::string>(), testing::ContainsRegex("signal 11.*oops"));
  EXPECT_EQ(crashed["exact"], 10);
  EXPECT_EQ(crashed["incomplete"], samples_ - 10);
  EXPECT_EQ(CheckMock("sleep 1000", "--peer-timeout 0.2", 1)["status"], "hung");
  EXPECT_EQ(CheckMock("yes ''", "--peer-timeout 0.2", 1)["status"], "hung");
}

TEST_F(Peers, ACrashIsSeenThoughOurCallerIgnoresChildren) {
  Record();
  WriteMock(kAsJson + "; kill -SEGV $$");
  EXPECT_EQ(Check("--unwinder cmd:./mock", "trap '' CHLD; exec")["cmd:./mock"]["status"],
            "crashed");
}

TEST_F(Peers, ACommandsArgumentsMayHoldCommas) {
  Record();
  WriteMock("echo \"$1 $2\" >arguments; shift 2; " + kAsJson);
  const json unwinders = Check(R"(--unwinder 'cmd:./mock a,b c\,perf, engine')");
  EXPECT_EQ(scratch_.Output("cat arguments"), "a,b c,perf\n");
  EXPECT_EQ(unwinders["cmd:./mock a,b c,perf"]["exact"], unwinders["engine"]["exact"]);
}

TEST_F(Peers, ReadALongRunInPiecesOfBoundedSize) {
  WriteMock("stat -c %s \"$1\" >>sizes; " + kAsJson);
  // The environment is on the stack, so a large one fills each dump.
  const json unwinders = Check(
      "-c 100 --call-graph dwarf,65528 -E PADDING=$(printf %050000d 0) "
      "--unwinder engine,cmd:./mock,perf -- " +
          GuestFor(kHost),
      "ulimit -f 48000;");
  EXPECT_GT(samples_ * 50000, 48000 * 1024) << "one file could not hold them";
  EXPECT_GT(std::stoi(scratch_.Output("wc -l <sizes")), 1);
  EXPECT_EQ(unwinders["cmd:./mock"]["modules"], unwinders["engine"]["modules"]);
  EXPECT_EQ(unwinders["perf"]["unanswered"], 0);
  EXPECT_GT(ShareExact(unwinders["perf"]), 0.9);
}

TEST_F(Peers, StoredAnswersServeEveryPiece) {
  scratch_.Output("truestack record -c 10 -- " + GuestFor(kHost) +
                  " && truestack script --format jsonl >answers");
  const json all = CheckMock("echo >>runs; cat answers");
  EXPECT_EQ(all["modules"], Check("")["engine"]["modules"]);
  EXPECT_EQ(scratch_.Output("wc -l <runs"), "1\n");
  const json some = CheckMock("echo >>runs; head -n 10 answers");
  EXPECT_EQ(some["unanswered"], samples_ - 10);
  EXPECT_GT(std::stoi(scratch_.Output("wc -l <runs")), 2);
}

TEST_F(Peers, MalformedOutputIsAClearError) {
  Record();
  for (const auto& [script, cause] : std::vector<std::pair<std::string, std::string>>{
           {"yes hello", "line 1: neither JSON nor a sample of `perf script`: \"hello\""},
           {kAsJson + " | sed '3s/}$//'", "line 3: not a JSON object"},
           {"echo '{}'", "no array of \"frames\""},
           {R"(echo '{"frames":[7]}')", "a frame has no \"address\""},
           {R"(echo '{"frames":[{"address":7}]}')", "not a string of hexadecimal digits"},
           {R"(echo '{"time":"x","frames":[]}')", "\"time\" is not"},
           {R"(yes '{"frames":[]}')", "not in the recording"},
           {kAsJson + " | tac", "line 2: this sample is out of order"},
           {R"(printf 'a 1 1.000009: x:\n\tzz f (/a)\n')", "line 2: a frame does not start"},
           {"cat /dev/zero", "over 16 MiB"}}) {
    WriteMock(script);
    const CommandResult result = scratch_.Run("truestack check --unwinder engine,cmd:./mock");
    EXPECT_EQ(result.exit_code, 2) << script;
    EXPECT_THAT(result.errors, HasSubstr("cmd:./mock: malformed output"));
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
}

TEST_F(Peers, BadFlagsAreRefused) {
  Record();
  for (const std::string flags :
       {"check --unwinder gdb", "check --unwinder perf,perf", "check --unwinder cmd:",
        "check --unwinder cmd:true,gdb", "check --unwinder 'engine,cmd:true -x,libunwnd'",
        "check --peer-timeout 0", "demo --call-graph lbr", "fetch-peers vax"}) {
    EXPECT_EQ(scratch_.Run("truestack " + flags).exit_code, 2) << flags;
  }
}

}  // namespace
}  // namespace truestack
