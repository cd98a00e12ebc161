// `truestack explain` on recordings whose truth has been deleted.
#include <gtest/gtest.h>

#include "fixtures/matrix/matrix.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

testing::AssertionResult Has(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no '" << part << "' in:\n" << text;
}

class Explain : public testing::TestWithParam<std::string> {
 protected:
  void Record(const std::string& flags, const std::string& fixture = "") const {
    const std::string program =
        fixture.empty() ? GuestFor(GetParam())
                        : "\"$DATA\"/fixtures/" + fixture + "." + GetParam() + ".O2-nofp";
    scratch_.Output("truestack record " + flags + " -- " + program + " && rm perf.data.truth");
  }

  // A Python expression over `j`, the JSON, and `top`, its largest cause.
  std::string Query(const std::string& expression, const std::string& flags = "") const {
    return scratch_.Output("truestack explain --json " + flags +
                           " | python3 -Sc \"import json, sys; j = json.load(sys.stdin); "
                           "top = (j.get('causes') or [None])[0]; print(" +
                           expression + ", end='')\"");
  }

  Scratch scratch_;
};

INSTANTIATE_TEST_SUITE_P(Architectures, Explain,
                         testing::ValuesIn(ArchitectureNamesToRun({"x86_64", "armv7"})),
                         [](const auto& info) { return info.param; });

TEST_P(Explain, NamesAShortDumpAndASizeThatIsEnoughAndTight) {
  // Some samples must fit, to show where the stack ends.
  Record("--call-graph dwarf,512 -c 37");
  const CommandResult cut = scratch_.Run("truestack explain --min-complete 90");
  EXPECT_EQ(cut.exit_code, 1);
  EXPECT_TRUE(Has(cut.output, " 1. short-dump: "));
  EXPECT_TRUE(Has(cut.errors, "under --min-complete 90"));
  ASSERT_EQ(Query("top['estimate']"), "measured");
  const int needed = std::stoi(Query("top['needed_bytes']"));
  const std::string flag = "--call-graph dwarf," + Query("top['recommended_bytes']");
  EXPECT_TRUE(Has(cut.output, flag));

  Record(flag + " -c 37");
  EXPECT_EQ(scratch_.Output("truestack explain --min-complete 90").find("short-dump"),
            std::string::npos);
  EXPECT_NEAR(std::stoi(Query("j['deepest_complete_bytes']")), needed, 256);
}

TEST_P(Explain, NamesAWrongLibraryAndAMissingOne) {
  Record("-c 101");
  const std::string libc = scratch_.Output(
      "truestack script --format jsonl | grep -o '/[^\"]*/libc.so.6' | sort -u | tr -d '\\n'");
  const std::string id =
      scratch_.Output("readelf -n " + libc + " | sed -n 's/.*Build ID: //p' | tr -d '\\n'");
  ASSERT_EQ(id.size(), 40);
  scratch_.Output(
      "mkdir root && truestack script --format jsonl | grep -o '\"module\":\"/[^\"]*' | "
      "cut -c11- | sort -u | xargs cp --parents -t root && cp $(dirname " +
      libc + ")/libm.so.6 root" + libc);
  const std::string fields = "top['cause'], top['module'], top['build_id']";
  EXPECT_EQ(Query(fields, "--symfs root"), "wrong-file " + libc + " " + id);
  EXPECT_TRUE(Has(scratch_.Output("truestack explain --symfs root"), id));
  scratch_.Output("rm root" + libc);
  EXPECT_EQ(Query(fields, "--symfs root"), "missing-file " + libc + " " + id);
}

class ExplainArm : public Explain {};

INSTANTIATE_TEST_SUITE_P(One, ExplainArm, testing::Values("aarch64"));

TEST_P(ExplainArm, ShowsTheStepsOfTheSampleThatScriptPrintsThere) {
  Record("--call-graph dwarf,64 -c 101");
  const std::string flag = "--sample " + Query("top['first_sample']");
  EXPECT_EQ(Query("*[f['address'] for f in j['frames']]", flag) + ' ',
            scratch_.Output("truestack script --format jsonl | sed -n $((" + flag.substr(9) +
                            " + 1))p | grep -o '\"address\":\"[^\"]*' | cut -c12- | tr '\\n' ' '"));
  EXPECT_EQ(Query("j['frames'][-1]['reads'][-1]['value'], j['cause']['cause']", flag),
            "None short-dump");
  const std::string text = scratch_.Output("truestack explain " + flag);
  for (const char* part : {"source   .eh_frame", "rule     cfa = ", ": not in the dump"})
    EXPECT_TRUE(Has(text, part));
}

TEST_P(ExplainArm, NamesTheRegisterToRecord) {
  Record("--call-graph fp --user-regs=none -c 101");
  EXPECT_EQ(Query("[c['register'] for c in j['causes'] if c['cause'] == 'missing-register']"),
            "['lr']");
}

TEST_P(ExplainArm, SaysWhenNoDumpWouldDo) {
  Record("--call-graph dwarf,1024", "huge_frame");
  EXPECT_EQ(Query("top['beyond_limit'] > 0, 'limit is 65528' in top['remedy']"), "True True");
  Record("--call-graph dwarf,8192", "signal_stack");
  EXPECT_EQ(Query("top['cause']"), "other-stack");
}

TEST_P(ExplainArm, NamesAModuleWithoutTables) {
  scratch_.Output("truestack record -- \"$DATA\"/fixtures/callback.aarch64.O2-nofp-notables");
  EXPECT_TRUE(Has(Query("j['modules_without_tables']"), "notables"));
  EXPECT_TRUE(
      Has(Query("[c['module'] for c in j['causes'] if c['cause'] == 'no-table']", "--methods cfi"),
          "notables"));
}

TEST_P(ExplainArm, GivesOneRemedyForAllTheMissingFiles) {
  Record("-c 101");
  const std::string text = scratch_.Output("mkdir empty && truestack explain --symfs empty");
  for (const char* part : {"/libc.so.6 was not", "/ld-linux-aarch64.so.1 was", "build ID"})
    EXPECT_TRUE(Has(scratch_.Output("truestack explain --symfs empty | tr -s ' \\n' ' '"), part));
  EXPECT_TRUE(Has(text, "--symfs DIR"));
  EXPECT_EQ(text.find("--symfs DIR"), text.rfind("--symfs DIR")) << text;
}

TEST_P(ExplainArm, KeepsTheNumbersOfSamplesUnderAFilter) {
  Record("--call-graph dwarf,64 -c 101");
  const int all = std::stoi(Query("j['samples']"));
  const int late = std::stoi(Query("j['samples']", "--time 50%/2"));
  EXPECT_EQ(late, std::stoi(scratch_.Output("truestack script --time 50%/2 -F tid | wc -l")));
  ASSERT_LT(late, all);
  EXPECT_GE(std::stoi(Query("top['first_sample']", "--time 50%/2")), all - late);
  EXPECT_TRUE(Has(scratch_.Run("truestack explain --time 50%/2 --sample 0").errors,
                  "does not match --time"));
  EXPECT_TRUE(
      Has(scratch_.Run("cat perf.data | truestack explain -i - --time 50%").errors, "not a pipe"));
}

TEST_P(ExplainArm, RefusesBadFlags) {
  Record("-c 10000");
  for (const std::string flags :
       {"--sample 100000", "--sample x", "--min-complete 101", "--min-complete nan"}) {
    const CommandResult result = scratch_.Run("truestack explain " + flags);
    EXPECT_EQ(result.exit_code, 2) << flags;
    EXPECT_TRUE(Has(result.errors, flags.substr(0, flags.find(' '))));
  }
}

}  // namespace
}  // namespace truestack
