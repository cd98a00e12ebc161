// The reports of `truestack check`, from the command line.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "tools/end_to_end/browser.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Report : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  // `expression` is Python, over the JSON `j` that the check prints.
  std::string Query(const std::string& flags, const std::string& expression) const {
    return Output("(truestack check --json " + flags +
                  " || true) | python3 -c 'import json, sys; j = json.load(sys.stdin); print(" +
                  expression + ")'");
  }

  // The names of a JUnit file's failed cases, once a real parser has checked its counts.
  std::string FailedCases(const std::string& file) const {
    return Output(R"(python3 -c 'import sys, xml.etree.ElementTree as xml
root = xml.parse(sys.argv[1]).getroot()
failed = root.findall("testsuite/testcase[failure]")
assert len(failed) == int(root.get("failures"))
assert len(root.findall("testsuite/testcase")) == int(root.get("tests")) > 0
for case in failed: print(case.get("name"))' )" +
                  file);
  }

  // What drive_page.js sees, after it searches for `words`.
  std::string Browse(const std::string& page, const std::string& words) const {
    return DrivePage(*this, page, "drive_page.js", words);
  }

  void ExpectRefused(const std::string& flags, const std::string& message) const {
    const CommandResult result = Run("truestack check " + flags);
    EXPECT_EQ(result.exit_code, 2) << flags;
    EXPECT_THAT(result.errors, HasSubstr(message));
  }

  const std::string wrong_table_ = R"( -- "$DATA"/fixtures/wrong_table.x86_64.O2-nofp)";
  const std::string names_ = R"( -- "$DATA"/fixtures/names.x86_64.O2-nofp)";
};

// The engine reads the new address, and the truth has claimed the old one until the return.
TEST_F(Report, DoesNotGradeWhatALaterReturnRefutes) {
  Output(R"sh(echo '
      void work(void) {}
      void elsewhere(void) { _exit(0); }
      void decoy(void) { work(); __asm__("after_call: jmp elsewhere"); }
      void hijack(void) {
        extern char after_call[];
        ((void**)__builtin_frame_address(0))[1] = after_call;
        for (int i = 0; i < 2; ++i) work();
      }
      int main(void) { hijack(); return 1; }' |
      x86_64-linux-gnu-gcc -w -O0 -include unistd.h -x c - -o hijack)sh");
  const std::string counts =
      R"(j["refuted"] > 10, j["ungraded"] >= j["refuted"], [b["function"] for b in j["unwinders"]["engine"]["blame"] if b["function"] == "hijack"])";
  EXPECT_EQ(Query("-- ./hijack", counts), "True True []\n");
  Output("truestack record -- ./hijack");
  EXPECT_EQ(Query("-i perf.data", counts), "True True []\n");
  EXPECT_THAT(Run("truestack check --show 100 -- ./hijack").output,
              AllOf(HasSubstr("a later return went elsewhere"), Not(HasSubstr(" at work+"))));
}

TEST_F(Report, ShowsAWrongTableAsTextAndAsJson) {
  EXPECT_THAT(Output("truestack check --unwinder engine,tables" + wrong_table_),
              ContainsRegex("table: wrong-table +wrong_table.x86_64.O2-nofp +late_cfi\n"
                            " +at 0x[0-9a-f]+ \\(\\+0x1\\): nop\n"
                            " +table: +cfa = sp\\+8, ra = \\[cfa-8\\]\n"
                            " +execution: cfa = sp\\+16, ra = \\[cfa-8\\]\n"));
  EXPECT_EQ(Query("--unwinder engine,tables" + wrong_table_,
                  R"([(name, b["cause"], b["instructions"][0]["true_rule"])
                      for name, u in j["unwinders"].items() for b in u["blame"]
                      if b["function"] == "late_cfi"])"),
            "[('tables', 'table', 'cfa = sp+16, ra = [cfa-8]')]\n");
}

TEST_F(Report, BlamesAWrongOrMissingLibraryOnTheCapture) {
  const std::string in_library = R"([(b["cause"], b["reason"], b["module"][-4:])
      for b in j["unwinders"]["engine"]["blame"] if b["samples"] > 0 and "/dlopen" in b["module"]
      and b["module"].endswith(".so") and b["cause"] == "capture"])";
  for (const std::string arch : {"i686", "x86_64", "armv7", "aarch64"}) {
    Output(R"(rm -f dlopen*; for end in "" .1.so .2.so; do cp "$DATA"/fixtures/dlopen.)" + arch +
           R"(.O2-nofp$end dlopen$end; done; truestack record -- ./dlopen)");
    EXPECT_EQ(Query("", in_library), "[]\n") << arch;
    Output("cp -f dlopen.2.so dlopen.1.so");
    EXPECT_EQ(Query("", in_library), "[('capture', 'wrong-file', '1.so')]\n") << arch;
  }
  Output("rm -f dlopen.1.so");
  EXPECT_EQ(Query("", in_library), "[('capture', 'missing-file', '1.so')]\n");
}

TEST_F(Report, ABaselineSurvivesARebuildElsewhereAndCatchesWorseTables) {
  const auto build = [&](const std::string& program, const std::string& flags) {
    Output(R"(x86_64-linux-gnu-gcc -O2 -I. fixtures/wrong_table.c -o )" + program + " " + flags);
  };
  Output("mkdir -p fixtures another/checkout");
  Output(R"(cp -rL "$DATA"/fixtures/{*.h,machine,wrong_table.c} fixtures)");
  build("old", "");
  Output("truestack check --unwinder engine,tables --write-baseline base -- ./old");
  const std::string check =
      "truestack check --unwinder engine,tables --baseline base --junit j.xml";

  build("another/checkout/new", "-falign-functions=256 -Wl,-Ttext=0x9000");
  EXPECT_THAT(Output(check + " -- another/checkout/new"), HasSubstr("tables is no worse"));
  EXPECT_EQ(FailedCases("j.xml"), "");

  Output("sed -i s/late_cfi/tardy/g fixtures/wrong_table.c");
  build("renamed", "");
  EXPECT_THAT(Output(check + " -- ./renamed"), HasSubstr("renamed  [program] tardy: was late_cfi"));

  Output("sed -i 's/SAVE SAVE_CFI$/SAVE/' fixtures/wrong_table.c");
  build("worse", "");
  const CommandResult worse = Run(check + " -- ./worse");
  EXPECT_EQ(worse.exit_code, 1);
  EXPECT_THAT(worse.output, ContainsRegex("worse +\\[program\\] bottom: was exact; is .*"
                                          "wrong-table in \\[program\\] no_epilogue_cfi"));
  EXPECT_THAT(FailedCases("j.xml"), AllOf(HasSubstr("bottom\n"), Not(HasSubstr("main\n"))));
}

// The loader runs other code for another path, and has no symbols on 32-bit Arm. The paths differ
// by 32 bytes, since the C library's own code goes by how strings are aligned.
TEST_F(Report, ABaselineSurvivesAMoveOfAProgramWithItsLibraries) {
  Output(R"(for directory in a a/checkout/with/a/far-longer-path; do mkdir -p $directory
      for end in "" .1.so .2.so; do
        cp "$DATA"/fixtures/dlopen.armv7.O2-nofp$end $directory/dlopen$end; done; done)");
  const std::string check = "truestack check --unwinder engine,tables ";
  Output("cd a && " + check + "--write-baseline ~/base -- ./dlopen");
  Output("cd a/checkout/with/a/far-longer-path && " + check + "--baseline ~/base -- ./dlopen");
}

TEST_F(Report, ABaselineAcceptsAnEngineThatIsWrongAndRefusesWhatItCannotCompare) {
  const std::string program = R"( -- "$DATA"/fixtures/wrong_table.aarch64.O2-nofp)";
  Output("truestack record" + program);
  EXPECT_EQ(Run("truestack check --methods cfi --junit j.xml").exit_code, 1);
  EXPECT_THAT(FailedCases("j.xml"), HasSubstr("no_epilogue_cfi\n"));
  Output("truestack check --methods cfi --write-baseline base");
  Output("truestack check --methods cfi --baseline base");
  EXPECT_EQ(Query("--baseline base --unwinder engine,tables",
                  R"(j["unwinders"]["engine"]["worse"], "worse" in j["unwinders"]["tables"],
                     {c["change"] for c in j["unwinders"]["engine"]["changes"]})"),
            "False False {'better'}\n");

  Output("truestack check --unwinder tables --write-baseline other");
  EXPECT_EQ(
      Run("truestack check --methods cfi --unwinder engine,tables --baseline other").exit_code, 1)
      << "a baseline excuses only the unwinders that it lists";

  const CommandResult shorter =
      Run("truestack check --baseline base --call-graph dwarf,64" + program);
  EXPECT_EQ(shorter.exit_code, 1);
  EXPECT_THAT(shorter.errors, HasSubstr("its capture was dwarf,8192, not dwarf,64"));

  ExpectRefused("--baseline base --unwinder tables", "none of the graded unwinders");
  ExpectRefused("--baseline base" + wrong_table_, "is for aarch64, not x86_64");
  ExpectRefused("--baseline absent", "absent: ");
  ExpectRefused("--baseline perf.data.truth", "not a baseline");
  Output("truncate -s 65M large");
  ExpectRefused("--baseline large", "64 MiB at most");
  ExpectRefused("--baseline base --html ./base", "is an input");
  ExpectRefused("--junit same --html ./same", "already writes that file");
  ExpectRefused("--html nowhere/page.html", "nowhere/page.html: ");
}

TEST_F(Report, JunitHoldsAnyName) {
  Output(R"(install "$DATA"/fixtures/names.x86_64.O2-nofp names &&
            x86_64-linux-gnu-objcopy names --redefine-sym main=$'&"\x01\xef\xbf\xbf]]>' &&
            truestack check --write-baseline base -- ./names)");
  Run("truestack check --baseline base --call-graph dwarf,8 --junit j.xml -- ./names $'\\x02<'");
  EXPECT_THAT(FailedCases("j.xml"),
              AllOf(HasSubstr("<script>a; b</script>\n"), HasSubstr("caf\\xe9\n"),
                    HasSubstr("&\"\\x01\\xef\\xbf\\xbf]]>\n")));
}

TEST_F(Report, ThePageKeepsMarkupAsText) {
  Output("truestack check --call-graph dwarf,8 --html page.html" + names_ + " '</script><!--'");
  const std::string seen = Browse("page.html", "%3Cscript");
  EXPECT_THAT(seen, ContainsRegex("functions: [^\n]*&lt;script&gt;a; b&lt;/script&gt; names"));
  EXPECT_THAT(seen, ContainsRegex("example: &lt;script&gt;[^\n]*too few stack bytes[^\n]*"
                                  "truth engine [^\n]*main\\+0x"));
  EXPECT_THAT(seen, HasSubstr("scripts: 3\nloaded: 0\n"));
}

TEST_F(Report, ThePageDrawsOnlyWhatIsInViewOf100000Sites) {
  Output(
      R"(truestack check --unwinder tables --html page.html -- "$DATA"/tools/end_to_end/many_sites)");
  const std::string seen = Browse("page.html", "f5000");
  EXPECT_THAT(seen, ContainsRegex("scorecard: [^\n]*tables[^\n]* 1[01][0-9],[0-9]{3} incomplete"));
  EXPECT_THAT(seen, ContainsRegex("causes: [^\n]* 1[01][0-9],[0-9]{3} table"));
  EXPECT_THAT(seen, HasSubstr("rows: 200 and 200\nrows after more: 400\n"));
  EXPECT_THAT(seen, ContainsRegex("instructions: [^\n]*push 0[^\n]*nop[^\n]*ret"));
  EXPECT_THAT(seen, ContainsRegex("example: f5000 [0-9a-f]+: pop rax [^\n]*table cfa = sp\\+8"
                                  "[^\n]*execution cfa = sp\\+16"));
}

}  // namespace
}  // namespace truestack
