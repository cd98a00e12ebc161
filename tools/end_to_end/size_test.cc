// `truestack size` as a user runs it, on our recordings, on perf's, and with perf's verdict on its
// advice.
#include <gmock/gmock.h>

#include <cstdlib>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

// Prints a Python expression of the JSON, whose keys are its variables.
std::string Query(const Scratch& scratch, const std::string& flags, const std::string& expression) {
  return scratch.Output("truestack size --json " + flags +
                        " | python3 -c \"import json, sys; print(*eval(sys.argv[1] + ',', "
                        "json.load(sys.stdin)), end='')\" \"" +
                        expression + '"');
}

// The sizes of the sample records, added up by perf.
std::string BytesByPerf(const Scratch& scratch, const std::string& file) {
  return scratch.Output("echo -n $(( $(perf report -D -i " + file +
                        R"( | grep -ao '\[0x[0-9a-f]*\]: PERF_RECORD_SAMPLE' |
                        sed 's/.\(0x[0-9a-f]*\).*/\1 +/') 0 )))");
}

TEST(Size, FindsThatLrAloneKeepsTheStacksOfAllRegisters) {
  const Scratch scratch;
  scratch.Output("truestack record --call-graph fp --user-regs=all -c 97 -- " +
                 GuestFor("aarch64"));
  const std::string text = scratch.Output("truestack size");
  EXPECT_THAT(text, HasSubstr(" bytes a sample\n"));
  EXPECT_THAT(text, testing::StartsWith("perf record --call-graph fp\n"));
  EXPECT_THAT(text, HasSubstr("It saves " +
                              Query(scratch, "",
                                    "masks['all']['sample_bytes'] - masks['lr']['sample_bytes']") +
                              " of "));
  EXPECT_THAT(text, HasSubstr("holds for truestack's engine"));
  EXPECT_THAT(text, testing::Not(HasSubstr("\ndwarf,")));
  EXPECT_THAT(scratch.Output("truestack size --dump-size 300"), HasSubstr("\ndwarf,304 "));
  EXPECT_THAT(text, EndsWith("\n  perf record --call-graph fp\n"));
  const std::string gain = "masks['lr']['accuracy']['leaf_callers_recovered'] > 0, compared_with";
  EXPECT_EQ(Query(scratch, "", gain), "True truth");
  scratch.Output("rm perf.data.truth");
  EXPECT_EQ(Query(scratch, "", gain), "True fullest capture");
  EXPECT_EQ(Query(scratch, "", "[m['accuracy']['agree'] == samples for m in masks.values()]"),
            "[False, True, True, True]");
}

TEST(Size, CreditsLrWithTheCallersThatWereOnlyInferredWithoutIt) {
  const Scratch scratch;
  scratch.Output(R"(cat > leaf.c <<'END'
volatile int sum;
__attribute__((noipa)) void Leaf(void) { for (int i = 0; i < 20; ++i) sum += i; }
__attribute__((noipa)) void Caller(void) { for (int i = 0; i < 1000; ++i) Leaf(); }
int main(void) { Caller(); return sum == 0; }
END
      aarch64-linux-gnu-gcc -O2 -static leaf.c &&
      truestack record --call-graph fp -c 31 -- ./a.out &&
      truestack record --call-graph fp -c 31 --user-regs=none -o none.data -- ./a.out)");
  const int inferred = std::stoi(scratch.Output(
      R"(truestack script -i none.data --format jsonl | grep -c '"method":"inferred"')"));
  ASSERT_GT(inferred, 1000);
  const std::string lr = "masks['lr']['accuracy']";
  for (const char* exact : {"['exact']", "['agree']"}) {
    const int gained = std::stoi(Query(scratch, "", lr + "['leaf_callers_recovered']"));
    const int more_exact =
        std::stoi(Query(scratch, "", lr + exact + " - masks['none']['accuracy']" + exact));
    EXPECT_GT(gained, inferred * 0.99) << exact;
    EXPECT_NEAR(gained, more_exact, more_exact * 0.02) << exact;
    scratch.Output("rm -f perf.data.truth");
  }
}

TEST(Size, SaysUnknownWhereTheRecordingLacksSomething) {
  const Scratch scratch;
  scratch.Output("truestack record --call-graph dwarf,512 --user-regs=lr -c 997 -- " +
                 GuestFor("aarch64"));
  EXPECT_EQ(Query(scratch, "", "[m['accuracy'] is None for m in masks.values()]"),
            "[False, False, True, True]");
  EXPECT_EQ(
      Query(scratch, "", "[dumps[size]['lr']['accuracy'] is None for size in ['256', '1024']]"),
      "[False, True]");
}

TEST(Size, MeasuresTheChosenSamplesAgainstTheirOwnTruth) {
  const Scratch scratch;
  scratch.Output("truestack record -c 997 -- " + GuestFor("aarch64"));
  const std::string late =
      scratch.Output("truestack script --time 50%/2 -F tid | wc -l | tr -d '\\n'");
  EXPECT_LT(std::stoi(late), std::stoi(Query(scratch, "", "samples")));
  EXPECT_EQ(Query(scratch, "--time 50%/2", "samples, masks['all']['accuracy']['exact']"),
            late + ' ' + late);
}

TEST(Size, AdvisesNoRegisterNamesOnArmv7) {
  const Scratch scratch;
  scratch.Output("truestack record --call-graph dwarf,32768 -c 997 -- " + GuestFor("armv7"));
  EXPECT_THAT(scratch.Output("truestack size | tail -n 1"),
              testing::MatchesRegex("  perf record --call-graph dwarf,[0-9]{4}\n"));
}

TEST(Size, AsksAPeerTheSameAsCheckDoes) {
  const Scratch scratch;
  const std::string record = "truestack record -c 997 --call-graph dwarf,";
  scratch.Output(record + "1024 -- " + GuestFor("x86_64") + " && " + record +
                 "256 --user-regs=bp -o small.data -- " + GuestFor("x86_64"));
  for (const std::string peer : {"libdw", "perf"}) {
    const std::string exact =
        scratch.Output("truestack check -i small.data --json --unwinder " + peer +
                       R"( | grep -o '"exact": *[0-9]*' | tr -d -c '0-9\n')");
    EXPECT_EQ(Query(scratch, "--unwinder " + peer, "dumps['256']['unwind']['accuracy']['exact']"),
              exact.substr(0, exact.find('\n')));
  }
}

TEST(Size, RefusesBadFlagsAndSurvivesAStaleTruth) {
  const Scratch scratch;
  scratch.Output("truestack record -c 9973 -o other -- " + GuestFor("i686") +
                 " && truestack record -c 9973 -- " + GuestFor("x86_64"));
  for (const auto& [flags, cause] : {std::pair("--user-regs=lr,sp", "no register 'lr'"),
                                     std::pair("--dump-size 0", "1 to 65528"),
                                     std::pair("--dump-size $(seq -s, 8 8 800)", "rows"),
                                     std::pair("--unwinder engine,perf", "one unwinder"),
                                     std::pair("--unwinder cmd:absent", "not installed"),
                                     std::pair("--unwinder perf -i - < perf.data", "not a pipe")}) {
    const CommandResult result = scratch.Run(std::string("truestack size ") + flags);
    EXPECT_EQ(result.exit_code, 2) << flags;
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
  const CommandResult stale = scratch.Run("cp other.truth perf.data.truth && truestack size");
  EXPECT_EQ(stale.exit_code, 0);
  EXPECT_THAT(stale.errors, HasSubstr("another recording"));
}

TEST(Size, GivesACommandThatPerfHonours) {
  const Scratch scratch;
  const std::string work = " -e cpu-clock:u -c 2000000 -- awk 'BEGIN { while (++i < 2000000); }'";
  const CommandResult first = scratch.Run("perf record --call-graph dwarf,65528" + work);
  if (first.exit_code != 0) GTEST_SKIP() << "perf may not record here: " << first.errors;
  EXPECT_EQ(Query(scratch, "", "masks['all']['sample_bytes']"), BytesByPerf(scratch, "perf.data"));
  const std::string row = "dumps[cheapest['call_graph'][6:]][cheapest['mask']]";
  const auto capture_of = [&](const std::string& flags, const std::string& which) {
    return Query(scratch, flags,
                 "[" + which + "[key] for key in ['call_graph', 'user_regs', 'bytes_per_sample']]");
  };
  scratch.Output("$(truestack size | tail -n 1) -o new.data" + work);
  EXPECT_EQ(capture_of("-i new.data", "masks[recorded_mask]"), capture_of("", row));
  EXPECT_NE(capture_of("", "masks['all']"), capture_of("", row));
}

TEST(Size, MatchesRealKernelsToTheByte) {
  if (std::getenv("TRUESTACK_CORPUS") == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  const Scratch scratch;
  for (const std::string arch : {"aarch64", "armv7", "i686", "x86_64", "s390x"}) {
    const std::string folder = "\"$TRUESTACK_CORPUS\"/real-kernel/" + arch;
    for (const char* name : {"/fp-allregs.data", "/dwarf.data"}) {
      const std::string file = folder + name;
      EXPECT_EQ(
          Query(scratch, "-i " + file, "masks['all']['sample_bytes'], masks['all']['file_bytes']"),
          BytesByPerf(scratch, file) + scratch.Output("stat --printf ' %s' " + file));
    }
  }
  scratch.Output(
      "for file in \"$TRUESTACK_CORPUS\"/perf-data/*.data; do "
      "truestack size -i $file || exit; done");
}

}  // namespace
}  // namespace truestack
