// Converted recordings, as stock perf and our own commands see them.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "fixtures/matrix/matrix.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;

// What `script` says of each sample, but for the methods, which are not stored.
std::string Stacks(const Scratch& scratch, const std::string& flags) {
  return scratch.Output("truestack script --no-inline --format jsonl " + flags +
                        R"( | sed 's/,"method":"[a-z]*"//g')");
}

// The user frames of each sample, as offsets in named files.
std::string Chains(const Scratch& scratch, const std::string& script) {
  return scratch.Output(script + R"( --no-inline --max-stack 2000 -F tid,ip,sym,dso |
      awk '!/^\t/ { print "-" } /^\t.*\(\// && !/\.ko\)$/ { n = split($NF, path, "/"); print $1, path[n] }')");
}

void ExpectTheSameEverywhere(const Scratch& scratch, const std::string& input,
                             const std::string& symfs = "") {
  scratch.Output("truestack convert -o small.data -i " + input + symfs);
  // Not EXPECT_EQ, whose difference of long texts takes minutes.
  EXPECT_TRUE(Stacks(scratch, "-i small.data" + symfs) == Stacks(scratch, "-i " + input + symfs));
  const std::string chains = Chains(scratch, "perf script -i small.data" + symfs);
  EXPECT_TRUE(chains == Chains(scratch, "truestack script -i small.data" + symfs));
  EXPECT_THAT(chains, HasSubstr(".so"));
  EXPECT_THAT(
      scratch.Output("perf evlist -v -i small.data; perf report --header-only -i small.data"),
      testing::Not(testing::ContainsRegex("_USER|(regs|stack|callchain)_user")));
}

struct Case {
  std::string name;
  std::string program;
  std::string capture;
};

std::vector<Case> Cases() {
  std::vector<Case> cases;
  for (const std::string arch : {"aarch64", "armv7", "i686"}) {
    cases.push_back({arch + "_signals", "signals." + arch + ".O2-nofp", "-c 61"});
    cases.push_back(
        {arch + "_short", "signals." + arch + ".O2-nofp", "-c 61 --call-graph dwarf,64"});
    cases.push_back({arch + "_fp", "leaf." + arch + ".O2-fp", "-c 61 --call-graph fp"});
    if (arch != "aarch64")
      cases.push_back({arch + "_on_64", "leaf." + arch + ".O2-fp", "-c 61 --kernel-64"});
  }
  return CasesToRun(cases, [](const Case& one) { return one.name; },
                    {"aarch64_signals", "i686_short", "aarch64_fp", "armv7_on_64"});
}

class Convert : public testing::TestWithParam<Case> {};

INSTANTIATE_TEST_SUITE_P(Own, Convert, testing::ValuesIn(Cases()),
                         [](const auto& info) { return info.param.name; });

TEST_P(Convert, KeepsChainsAndVerdicts) {
  const Scratch scratch;
  scratch.Output("truestack record " + GetParam().capture + " -- \"$DATA\"/fixtures/" +
                 GetParam().program);
  ExpectTheSameEverywhere(scratch, "perf.data");
  if (GetParam().capture.find("fp") == std::string::npos) {
    EXPECT_TRUE(Chains(scratch, "perf script -i small.data") ==
                Chains(scratch, "truestack script"));
  }
  const std::string verdicts =
      R"( --json | grep -oE '"(exact|cut|gap|silent|wrong|right)[a-z_]*":[0-9]+' | sed -n 1,7p)";
  EXPECT_EQ(scratch.Output("truestack check -i small.data" + verdicts),
            scratch.Output("truestack check -i perf.data" + verdicts));
  scratch.Output("truestack convert -i small.data -o again.data");
  EXPECT_TRUE(Stacks(scratch, "-i again.data") == Stacks(scratch, "-i small.data"));
}

TEST(ConvertedFile, IsSmallAndShowsCallersInPerfReport) {
  const Scratch scratch;
  scratch.Output("truestack record -c 97 -- " + GuestFor("armv7") +
                 " && truestack convert -o small.data");
  EXPECT_LT(std::filesystem::file_size(scratch.PathOf("small.data")) * 40,
            std::filesystem::file_size(scratch.PathOf("perf.data")));
  EXPECT_THAT(scratch.Output("perf report -i small.data --stdio --no-children -g folded,0,caller"),
              testing::ContainsRegex("_start;.*;main;.*;Compare\n"));
}

TEST(ConvertedFile, NamesTheCallerWhoseLastInstructionIsTheCall) {
  const Scratch scratch;
  scratch.Output(R"(truestack record --call-graph fp -- "$DATA"/fixtures/noreturn.aarch64.O2-fp &&
                    truestack convert -o small.data)");
  const std::string names = R"( --no-inline -F tid,ip,sym,dso | awk '/noreturn/ { print $2 }' |
                                grep -v 'plt\|unknown\|_init\|_fini' | sort | uniq -c)";
  const std::string by_perf = scratch.Output("perf script -i small.data" + names);
  EXPECT_THAT(by_perf, HasSubstr(" main\n"));
  EXPECT_EQ(by_perf, scratch.Output("truestack script" + names));
}

TEST(ConvertedFile, IsNotCheckedAsAFramePointerCapture) {
  const Scratch scratch;
  scratch.Output("truestack record -c 997 --call-graph dwarf,64 -- " + GuestFor("aarch64") +
                 " && truestack convert -o small.data");
  const std::string text = scratch.Output("truestack check -i small.data");
  EXPECT_THAT(text, testing::ContainsRegex("aarch64 +converted "));
  EXPECT_THAT(text, HasSubstr("check the original"));
  EXPECT_THAT(text, testing::Not(HasSubstr("the kernel's chain")));
  EXPECT_THAT(scratch.Output("truestack check --json -i small.data"),
              HasSubstr(R"("capture":"converted")"));
}

TEST(ConvertedFile, OfVersion1StillOpens) {
  const Scratch scratch;
  scratch.Output("cp \"$DATA\"/tools/end_to_end/testdata/converted1.data perf.data");
  EXPECT_EQ(scratch.Output(R"(truestack script --format jsonl |
                              grep -o '"address":[^,]*\|"stop":"[a-z-]*"\|after_gap' | xargs)"),
            "stop:outermost address:0x1000 address:0x2000 address:0x3000 address:0x4000 "
            "stop:end-of-chain address:0x1000 address:null after_gap address:0x3000 "
            "address:0x4000 after_gap\n");
  const CommandResult explained = scratch.Run("truestack explain");
  EXPECT_EQ(explained.exit_code, 2);
  EXPECT_THAT(explained.errors, HasSubstr("give the original"));
}

TEST(ConvertOutput, IsNeverTheInputAndNeverHalf) {
  const Scratch scratch;
  scratch.Output("truestack record -c 997 -- " + GuestFor("i686") +
                 " && cp perf.data copy && ln -s perf.data soft && ln perf.data hard");
  for (const char* flags : {"-o perf.data", "-o soft", "-o hard", "-i soft -o ./perf.data",
                            "-i - -o perf.data < perf.data", "-o perf.data.truth"}) {
    const CommandResult result = scratch.Run(std::string("truestack convert ") + flags);
    EXPECT_EQ(result.exit_code, 2) << flags;
    EXPECT_THAT(result.errors, HasSubstr("never replaced")) << flags;
  }
  scratch.Output("cmp perf.data copy && echo old > out");
  EXPECT_EQ(scratch.Run("ulimit -f 4; truestack convert -o out").exit_code, 2);
  scratch.Output("dd if=/dev/zero of=copy bs=1000 seek=50 count=20 conv=notrunc");
  EXPECT_EQ(scratch.Run("truestack convert -i copy -o out").exit_code, 2);
  EXPECT_EQ(scratch.Output("cat out*"), "old\n");
  scratch.Output(
      "cat perf.data | truestack convert -i - -o a && truestack convert -o b && cmp a b");
}

TEST(RealRecordings, KeepTheirChainsInPerf) {
  if (std::getenv("TRUESTACK_CORPUS") == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  for (const std::string arch : {"aarch64", "armv7", "i686", "x86_64", "s390x"}) {
    const std::filesystem::path folder = std::getenv("TRUESTACK_CORPUS") + ("/real-kernel/" + arch);
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
      if (file.extension() != ".data") continue;
      SCOPED_TRACE(file);
      ExpectTheSameEverywhere(Scratch(), file, " --symfs " + (folder / "symfs").string());
    }
  }
}

TEST(RealRecordings, AllConvert) {
  if (std::getenv("TRUESTACK_CORPUS") == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  const std::string folder = std::getenv("TRUESTACK_CORPUS") + std::string("/perf-data");
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    if (file.extension() != ".data") continue;
    SCOPED_TRACE(file);
    const Scratch scratch;
    scratch.Output("truestack convert -o small.data -i " + file.string());
    EXPECT_TRUE(Stacks(scratch, "-i small.data") == Stacks(scratch, "-i " + file.string()));
    // perf counts the records of each type, if it can read the original.
    const std::string count =
        " 2>&1 | grep ' events: ' | grep -v 'TOTAL\\|COMPRESSED' | "
        "awk '{ print $1, $3 }'";
    const CommandResult before = scratch.Run("perf report --stats -i " + file.string() + count);
    if (before.exit_code != 0) continue;
    EXPECT_EQ(scratch.Output("perf report --stats -i small.data" + count), before.output);
  }
}

}  // namespace
}  // namespace truestack
