// Round trips through `truestack repro`, with every binary deleted before the way back.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "fixtures/matrix/matrix.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

// Copies the fixture and its libraries to root/, and records that copy.
void RecordCopy(const Scratch& scratch, const std::string& fixture, const std::string& capture) {
  scratch.Output("mkdir -p root/lib && ln -s lib root/lib64 && cp \"$DATA\"/fixtures/" + fixture +
                 R"( root/program && truestack record -c 1000000 -- root/program &&
      for file in $(grep -ao '/[[:graph:]]*/usr/[[:graph:]]*\.so[.0-9]*' perf.data | sort -u); do
        cp $file root/lib/$(basename $file | sed 's/\(\.so\.[0-9]*\).*/\1/')
      done && truestack record -L root -E LD_LIBRARY_PATH=$PWD/root/lib )" +
                 capture + " -- root/program");
}

// Of the samples whose JSON matches, the number of the one with the longest.
std::string Choose(const Scratch& scratch, const std::string& flags, const std::string& pattern) {
  return scratch.Output("truestack script --format jsonl " + flags + " > all && awk '/" + pattern +
                        "/ && length > most { most = length; n = NR - 1 } "
                        "END { printf \"%d\", n; exit !most }' all");
}

struct Trip {
  std::string arch;
  std::string method;
  std::string fixture;
  std::string variant;
  std::string capture;
  std::string flags;  // For a method that another would take the place of.
};

std::string NameOfTrip(const Trip& trip) { return trip.arch + "_" + trip.method; }

std::vector<Trip> Trips() {
  std::vector<Trip> trips;
  for (const std::string arch : {"i686", "x86_64", "armv7", "aarch64"}) {
    const std::string dump = "--call-graph dwarf,1024";
    trips.push_back({arch, "cfi", "exceptions", "O2-nofp", dump + " -c 499"});
    trips.push_back({arch, "code", "callback", "O2-nofp-notables", dump});
    trips.push_back({arch, "signal", "signals", "O2-nofp", dump, "--methods code,signal"});
    trips.push_back({arch, "fp", "leaf", "O2-fp", "--call-graph fp"});
    trips.push_back({arch, "inferred", "leaf", "O2-fp", "--call-graph fp --user-regs=none"});
    if (!arch.starts_with('a')) continue;
    trips.push_back({arch, "lr", "leaf", "O2-fp", "--call-graph fp --user-regs=lr"});
  }
  trips.push_back({"s390x", "cfi", "leaf", "O2-fp", "--call-graph dwarf,2048"});
  trips.push_back({"s390x", "signal", "signals", "O2-nofp", "--call-graph dwarf,4096"});
  trips.push_back({"riscv64", "code", "signals", "O2-nofp", "--call-graph dwarf,4096"});
  trips.push_back({"riscv64", "lr", "leaf", "O2-fp", "--call-graph fp"});
  trips.push_back({"armv7", "exidx", "exceptions", "O2-nofp", "-c 499"});
  return CasesToRun(trips, NameOfTrip,
                    {"x86_64_cfi", "armv7_exidx", "i686_code", "s390x_signal", "i686_fp",
                     "x86_64_inferred", "aarch64_lr"});
}

class RoundTrip : public testing::TestWithParam<Trip> {};

INSTANTIATE_TEST_SUITE_P(Methods, RoundTrip, testing::ValuesIn(Trips()),
                         [](const auto& info) { return NameOfTrip(info.param); });

TEST_P(RoundTrip, GivesTheSameFramesNamesAndVerdict) {
  const Trip& trip = GetParam();
  const Scratch scratch;
  RecordCopy(scratch, trip.fixture + "." + trip.arch + "." + trip.variant, trip.capture);
  const std::string number = Choose(scratch, trip.flags + " --no-inline",
                                    "\"method\":\"" + trip.method + "\"/ && /root.program");
  const std::string script = "truestack script --format jsonl " + trip.flags;
  const std::string expected = scratch.Output(script + " | sed -n $((" + number + " + 1))p");
  EXPECT_EQ(expected.find("truestack_sysroots"), std::string::npos) << expected;
  const std::string check = "truestack check --unwinder engine,tables --blame 0 -i ";
  const std::string verdicts =
      scratch.Output("truestack repro --whole-dump -o whole.repro --sample " + number +
                     " >/dev/null && " + check + "whole.repro");
  const std::string said = scratch.Output("truestack repro -o one.repro --sample " + number);
  EXPECT_NE(said.find("stack memory"), std::string::npos);
  EXPECT_LT(std::filesystem::file_size(scratch.PathOf("one.repro")), 100'000);

  scratch.Output("rm -r root perf.data perf.data.truth");
  EXPECT_EQ(scratch.Output(script + " -i one.repro"), expected);
  EXPECT_EQ(scratch.Output(check + "one.repro"), verdicts);
  const std::string score = scratch.Output("truestack check --json -i one.repro | tr -d ' \\n'");
  EXPECT_NE(score.find("\"samples\":1,"), std::string::npos) << score;
  EXPECT_NE(scratch.Output("truestack explain -i one.repro --sample 0 " + trip.flags)
                .find("[" + trip.method),
            std::string::npos);
}

class Secrets : public testing::TestWithParam<std::string> {
 protected:
  // Any four bytes of the argument, in either order, are one of these.
  static constexpr const char* kParts = "'QZQZ|ZQZQ|in-variable'";

  void Record(const std::string& flags) {
    scratch_.Output("cp \"$DATA\"/tools/end_to_end/secretive_guest." + GetParam() +
                    " guest && truestack record -E TOKEN=in-variable " + flags +
                    " -- ./guest $(printf 'QZ%.0s' {1..30})");
  }

  // How many of the exported files hold some secret.
  std::string Leaks(const std::string& repro_flags) {
    return scratch_.Output("rm -rf out && truestack repro --export out " + repro_flags +
                           " >said && { grep -ralE " + kParts + " out || true; } | wc -l");
  }

  Scratch scratch_;
};

INSTANTIATE_TEST_SUITE_P(On, Secrets,
                         testing::ValuesIn(ArchitectureNamesToRun({"x86_64", "armv7"})),
                         [](const auto& info) { return info.param; });

TEST_P(Secrets, AreLeftOutOfTheStackUnlessTheWholeDumpIsAskedFor) {
  Record("");
  const std::string sample = "--sample " + Choose(scratch_, "--no-inline", "Leaf.*Inner");
  EXPECT_EQ(Leaks(sample + " --whole-dump -o whole.repro"), "1\n");
  EXPECT_THAT(scratch_.Output("cat said"), testing::HasSubstr("keys and passwords"));
  EXPECT_EQ(Leaks(sample + " -o one.repro"), "0\n");
  EXPECT_THAT(scratch_.Output("cat said"), testing::HasSubstr("/guest\n"));
  EXPECT_EQ(scratch_.Output("truestack script -i one.repro"),
            scratch_.Output("truestack script -i whole.repro"));
  EXPECT_EQ(Leaks("-i whole.repro -o again.repro"), "0\n");
  EXPECT_EQ(scratch_.Run("truestack repro -i one.repro --whole-dump -o no.repro").exit_code, 2);
}

TEST_P(Secrets, AreLeftOutOfTheRegisters) {
  Record("--call-graph fp --user-regs all");
  const std::string sample = "--sample " + Choose(scratch_, "--no-inline", "\"Leaf\"");
  EXPECT_EQ(Leaks(sample + " --whole-dump"), "1\n");
  EXPECT_EQ(Leaks(sample), "0\n");
}

// The engine cannot get past a file that is missing, as it might not get past a fault of its own.
TEST(StoppedWalk, LeavesWhatAnEngineThatGoesFurtherNeeds) {
  const Scratch scratch;
  RecordCopy(scratch, "callback.x86_64.O2-nofp-notables", "");
  const std::string number = Choose(scratch, "--no-inline", "qsort.*root.program");
  const std::string script = "truestack script --no-inline --format jsonl ";
  const std::string repro =
      " && rm -rf out && truestack repro -o one.repro --export out --sample " + number;
  for (const std::string change : {"mv root/program hidden", "rm perf.data.truth"}) {
    EXPECT_THAT(scratch.Output(change + repro), testing::HasSubstr("stop: missing-file"));
    scratch.Output("mkdir -p out/symfs$PWD/root && cp hidden out/symfs$PWD/root/program");
    EXPECT_THAT(scratch.Output(script + "-i out/perf.data --symfs out/symfs"),
                testing::AllOf(testing::HasSubstr("\"complete\":true"),
                               testing::HasSubstr("__libc_start_main")))
        << change;
  }
}

// The tables lead to a false frame, whose code the engine itself never looks at.
TEST(WrongWalk, OfTheTablesAloneGetsTheVerdictThatItGotInTheRecording) {
  const Scratch scratch;
  scratch.Output("truestack record -- \"$DATA\"/fixtures/signals.armv7.O2-nofp");
  const std::string check = "truestack check --unwinder tables --show 1000 ";
  const std::string numbers =
      scratch.Output(check + R"(| sed -n 's/^sample \([0-9]*\) is wrong.*/\1/p' | sed -n 1,8p)");
  EXPECT_GE(std::ranges::count(numbers, '\n'), 2);
  std::istringstream in(numbers);
  for (std::string number; in >> number;) {
    scratch.Output("truestack repro -o one.repro --sample " + number);
    EXPECT_THAT(scratch.Output(check + "-i one.repro"), testing::HasSubstr("sample 0 is wrong"))
        << number;
  }
}

class OneReproducer : public testing::Test {
 protected:
  OneReproducer() {
    scratch_.Output("cp " + GuestFor("x86_64") + " guest && truestack record -c 101 -- ./guest");
    number_ = Choose(scratch_, "", "Compare");
    scratch_.Output("truestack repro -o one.repro --sample " + number_);
  }

  std::string ErrorOf(const std::string& command_line) const {
    const CommandResult result = scratch_.Run(command_line);
    EXPECT_EQ(result.exit_code, 2) << command_line;
    return result.errors;
  }

  Scratch scratch_;
  std::string number_;
};

TEST_F(OneReproducer, ExportsWhatStockPerfUnwinds) {
  const std::string perf = "perf script --no-inline -F ip ";
  const std::string expected = scratch_.Output(perf + "| awk -v RS= 'NR == " + number_ +
                                               " + 1 { for (i = 1; i <= NF; ++i) print $i }'");
  EXPECT_GT(std::count(expected.begin(), expected.end(), '\n'), 5);
  const std::string exported = "-i out/perf.data --symfs out/symfs";
  EXPECT_THAT(scratch_.Output("rm guest perf.data* && truestack repro -i one.repro --export out/"),
              testing::HasSubstr(exported));
  EXPECT_EQ(scratch_.Output(perf + exported + " | awk 'NF { print $1 }'"), expected);
  EXPECT_NE(scratch_.Output("perf script " + exported).find("Compare"), std::string::npos);
  EXPECT_EQ(scratch_.Output("truestack script " + exported),
            scratch_.Output("truestack script -i one.repro"));
  scratch_.Output("truestack check " + exported);
  EXPECT_EQ(ErrorOf("truestack repro -i one.repro --export out"),
            "truestack: out: exists and is not an empty directory\n");
}

TEST_F(OneReproducer, LacksWhatTheRecordingLackedThoughTheHostHasIt) {
  scratch_.Output("mkdir empty && truestack repro --symfs empty -o bare.repro --sample " + number_);
  EXPECT_NE(scratch_.Output("truestack explain -i bare.repro --symfs /").find("missing-file"),
            std::string::npos);
}

TEST_F(OneReproducer, IsRefusedByEachCommandIfDamagedOrNewer) {
  scratch_.Output(R"(head -c 5 one.repro > stub; head -c -1 one.repro > cut
      { head -c 16 one.repro; printf '\011'; tail -c +18 one.repro; } > newer)");
  for (const std::string command : {"script", "check", "explain", "info", "repro --export out"}) {
    for (const std::string file : {"stub", "cut"}) {
      EXPECT_EQ(ErrorOf(("truestack " + command + " -i ").append(file)),
                "truestack: " + file +
                    ": the reproducer is damaged: it is cut short, or its checksum is wrong\n");
    }
    EXPECT_EQ(ErrorOf("truestack " + command + " -i newer"),
              "truestack: newer: reproducer format 9 needs a newer truestack\n");
  }
}

TEST_F(OneReproducer, HasNoTruthIfTheRecordingHadNone) {
  scratch_.Output("rm perf.data.truth && truestack repro -o plain.repro --sample 0");
  EXPECT_NE(
      ErrorOf("truestack check -i plain.repro").find("plain.repro: the reproducer holds no truth"),
      std::string::npos);
}

TEST_F(OneReproducer, NeverReplacesWhatItIsMadeFrom) {
  scratch_.Output("mkdir threads && cp perf.data threads/data");
  for (const std::string flags : {"-o perf.data", "-o perf.data.truth",
                                  "-i - -o perf.data < perf.data", "-i threads -o threads/data"}) {
    EXPECT_NE(ErrorOf("truestack repro --sample 0 " + flags).find("never replaced"),
              std::string::npos)
        << flags;
  }
  scratch_.Output("cmp perf.data threads/data && truestack check");
}

TEST_F(OneReproducer, LeavesNothingBehind) {
  EXPECT_NE(ErrorOf("truestack repro -o far.repro --sample 999999").find("numbered from 0 to"),
            std::string::npos);
  ErrorOf("truestack repro -o perf.data --sample 0");
  EXPECT_EQ(scratch_.Output("mkdir tmp && TMPDIR=tmp truestack script -i one.repro >/dev/null && "
                            "test ! -e far.repro && ls -A tmp"),
            "");
}

}  // namespace
}  // namespace truestack
