// `truestack audit`, from the command line and from test runners.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "generators/kernel_model/target.h"
#include "generators/recorder/guest/bundle.h"
#include "tools/end_to_end/browser.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Audit : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  // In `good` and `bad`, `test` calls libtwice.so. The second misplaces the saved register.
  Audit() {
    Output(R"(mkdir good bad && cp "$DATA"/examples/cmake/twice* good && cp good/* bad &&
        chmod u+w */* && sed -i 's/cfi_offset %rbx, -16/cfi_offset %rbx, -8/' bad/twice.S &&
        for each in good bad; do
          x86_64-linux-gnu-gcc -g -shared $each/twice.S -o $each/libtwice.so &&
          x86_64-linux-gnu-gcc -g $each/twice_test.c -L$each -ltwice -Wl,-rpath,$PWD/$each -o $each/test
        done)");
  }

  json Json(const std::string& words) const {
    return json::parse(Run("truestack audit --json " + words).output);
  }

  void ExpectRefused(const std::string& words, const std::string& message) const {
    const CommandResult result = Run("truestack audit " + words);
    EXPECT_EQ(result.exit_code, 2) << words;
    EXPECT_THAT(result.errors, HasSubstr(message));
  }
};

TEST_F(Audit, ReadsLikeACompilerAndFailsOnlyOnAFinding) {
  EXPECT_THAT(Output("truestack audit -- good/test 3"),
              AllOf(HasSubstr("Not counted: "), HasSubstr("\nNo findings.\n")));
  for (const char* words : {"-- bad/test 3", "--static bad/libtwice.so --at-calls"}) {
    const CommandResult result = Run(std::string("truestack audit ") + words);
    EXPECT_EQ(result.exit_code, 1);
    EXPECT_THAT(
        result.output,
        AllOf(StartsWith(
                  "bad/twice.S:11: error: .eh_frame is wrong about a saved register in 'twice'"),
              HasSubstr("11 |         mov     %rdi, %rbx\n"),
              HasSubstr("  table: bx = [cfa-8]\n actual: bx = [cfa-16]\n"),
              HasSubstr("fix: .cfi_offset %rbx, -16\n breaks: exceptions"),
              HasSubstr("\n1 finding; 1 would")));
  }
}

TEST_F(Audit, GivesJsonWithTheKeysOfTheContract) {
  const json report = Json("-- bad/test");
  ASSERT_EQ(report["findings"].size(), 1U);
  const json expected = {{"module", "libtwice.so"}, {"function", "twice"},
                         {"file", "bad/twice.S"},   {"line", 11},
                         {"kind", "register"},      {"at_call", true},
                         {"table", "bx = [cfa-8]"}, {"actual", "bx = [cfa-16]"}};
  for (const auto& [key, value] : expected.items())
    EXPECT_EQ(report["findings"][0][key], value) << key;
  EXPECT_EQ(report["coverage"]["functions"], 2);
  EXPECT_EQ(report["coverage"]["functions_audited"], 2);
  EXPECT_LT(report["coverage"]["instructions_audited"], report["coverage"]["instructions"]);
  EXPECT_FALSE(report["toolchain"].empty());
}

TEST_F(Audit, ChoosesModulesAndNeverPassesWithoutAuditingThem) {
  Output("truestack audit --module test -- bad/test");
  EXPECT_EQ(Json("--module 'libtw*' -- bad/test")["modules"].size(), 1U);
  EXPECT_GT(Json("--module libc.so -- good/test")["coverage"]["functions_audited"], 10);
  EXPECT_EQ(Run("truestack audit --module test --module libtypo.so -- good/test").exit_code, 1);
  EXPECT_EQ(Run("truestack audit -- sh -c 'good/test; exit 3'").exit_code, 1);
  ExpectRefused("-- sh -c true", "no module of yours ran");
  ExpectRefused("--static good/twice.S", "good/twice.S");
  ExpectRefused("-i good", "no run is in it");
  ExpectRefused("--collect runs --json -- good/test", "writes no report");
  ExpectRefused("--html bad/test -- bad/test", "bad/test");
  ExpectRefused("--html bad/twice.S -- bad/test", "bad/twice.S");
}

// `mixed` has the DWARF of `good`, and the SFrame of `bad`.
TEST_F(Audit, JudgesSframeBesideDwarf) {
  Output(R"(sed 's/cfi_def_cfa_offset 16/cfi_def_cfa_offset 24/' good/twice.S > bad/twice.S &&
      for each in good bad; do
        x86_64-linux-gnu-gcc -Wa,--gsframe $each/twice.S $each/twice_test.c -o $each/test
      done &&
      x86_64-linux-gnu-objcopy -O binary -j .sframe bad/test sframe &&
      x86_64-linux-gnu-objcopy --update-section .sframe=sframe good/test mixed)");
  for (const std::string how : {"--static ", "-- ./"}) {
    const auto findings = [&](const std::string& program) {
      const json report = Json(how + program);
      std::string text;
      for (const json& one : report["findings"])
        text += one["section"].get<std::string>() + " " + one["table"].get<std::string>() + ";";
      return text;
    };
    EXPECT_EQ(findings("good/test"), "") << how;
    EXPECT_EQ(findings("bad/test"), ".eh_frame cfa = sp+24;") << how;
    EXPECT_EQ(findings("mixed"), ".sframe cfa = sp+24;") << how;
  }
  EXPECT_THAT(Output("truestack record -- good/test && truestack script --methods sframe "
                     "--format folded"),
              ContainsRegex(";main;twice"));
  Output("truestack check -i perf.data --methods sframe");
}

TEST_F(Audit, SetsTheToolchainsCodeApartEvenIfStripped) {
  for (const Architecture* arch : Architectures()) {
    const std::string name(arch->name);
    const std::string strip =
        std::string(TargetOf(*arch).triple) + "-strip --keep-section=.debug_frame";
    Output(strip + " -o stripped " + GuestFor(name));
    for (const std::string& words :
         {"-- " + GuestFor(name), "--static " + GuestFor(name), std::string("-- ./stripped")})
      EXPECT_EQ(Json(words)["findings"], json::array()) << name << " " << words;
  }
}

TEST_F(Audit, AcceptsOnlyWhatABaselineLists) {
  Output("truestack audit --write-baseline accepted -- bad/test");
  EXPECT_EQ(Output("cat accepted"),
            "truestack audit baseline 1\n1 register at-calls x86_64 libtwice.so twice\n");
  EXPECT_EQ(Json("--baseline accepted -- bad/test")["accepted"].size(), 1U);
  Output("truestack audit --baseline accepted --static bad/libtwice.so");
  EXPECT_THAT(Output("truestack audit --baseline accepted -- good/test"),
              HasSubstr("1 that this run did not find"));
  Output(
      "sed -i /offset.8/d bad/twice.S && x86_64-linux-gnu-gcc -shared bad/twice.S -o "
      "bad/libtwice.so");
  EXPECT_EQ(
      Run("truestack audit --baseline accepted --write-baseline accepted -- bad/test").exit_code,
      1);
  EXPECT_THAT(Output("cat accepted"), Not(HasSubstr("cfa")));
  Output("truestack audit --baseline accepted --at-calls -- bad/test");
}

TEST_F(Audit, KeepsHostileTextAsTextInEachReport) {
  Output(R"sh(sed -i 's|mov     %rdi, %rbx|& // </td><img src=x> ]]> \x01\xff|' bad/twice.S &&
      cp bad/twice.S 'bad/<b>&"a b.S' && x86_64-linux-gnu-gcc -g -shared bad/*b.S -o bad/libtwice.so)sh");
  EXPECT_EQ(
      Run("truestack audit --junit j.xml --sarif s.json --html p.html --lcov l.info -- bad/test")
          .exit_code,
      1);
  EXPECT_THAT(Output(R"sh(python3 -c 'import xml.etree.ElementTree as xml
print(xml.parse("j.xml").find("testsuite/testcase[@name=\"twice\"]/failure").text)')sh"),
              AllOf(StartsWith("bad/<b>&\"a b.S:11"), HasSubstr("<img src=x> ]]>")));
  const json result = json::parse(Output("cat s.json"))["runs"][0]["results"][0];
  EXPECT_EQ(result["ruleId"], "register");
  EXPECT_EQ(
      result["locations"][0]["physicalLocation"],
      json::parse(
          R"({"artifactLocation":{"uri":"bad/%3Cb%3E%26%22a%20b.S"},"region":{"startLine":11}})"));
  EXPECT_THAT(Output("cat l.info"), AllOf(HasSubstr("FNDA:1,twice\n"), HasSubstr("DA:11,1\n"),
                                          HasSubstr("SF:bad/twice_test.c\n")));

  // The page has no script, so this one reads what is visible from outside it.
  Output(R"sh((sed /Content-Security-Policy/d p.html; echo '<script>
      document.body.textContent = document.querySelectorAll("img").length + " images " + document.body.innerText
      </script>') > driven.html)sh");
  EXPECT_THAT(RenderPage(*this, "driven.html"),
              AllOf(HasSubstr("0 images"), HasSubstr("&lt;img src=x&gt;"),
                    HasSubstr(".cfi_offset %rbx, -16"), Not(HasSubstr("has no unwind table"))));
}

TEST_F(Audit, CollectsUnseenAndFromManyAtOnce) {
  const std::string test = R"(sh -c 'cat; echo $WORD >&5; ./bad/test; exit 7')";
  const CommandResult result =
      Run("echo in | WORD=out truestack audit --collect runs -- " + test + " 5>&2");
  EXPECT_EQ(result.exit_code, 7);
  EXPECT_EQ(result.output, "in\n");
  EXPECT_EQ(result.errors, "out\n");
  EXPECT_EQ(Run("truestack audit --collect runs -- sh -c 'kill -TERM $$'").exit_code,
            128 + SIGTERM);
  const json first = Json("-i runs");
  Output("seq 6 | xargs -P 6 -n 1 truestack audit --collect runs -- bad/test");
  Output("truestack audit --collect more -- good/test");
  const json all = Json("-i runs -i more");
  EXPECT_EQ(all["findings"].size(), 1U);
  EXPECT_GT(all["coverage"]["instructions_audited"], first["coverage"]["instructions_audited"]);
}

TEST_F(Audit, FailsIfACollectedRunWasKilled) {
  Output("truestack audit --collect runs -- good/test && truestack audit -i runs");
  Run("truestack audit --collect runs -- sh -c 'touch started; sleep 60' & until [ -e started ]; "
      "do sleep 0.05; done; kill -9 $!");
  EXPECT_THAT(Run("truestack audit -i runs").output,
              HasSubstr("Failed: the audit of sh was killed"));
}

TEST_F(Audit, RunsUnderCtest) {
  if (HostArchitecture()->name != "x86_64") GTEST_SKIP() << "it edits the code for x86_64";
  Output(R"(cp -rL "$DATA"/examples/cmake . && chmod -R u+w cmake &&
      CC=x86_64-linux-gnu-gcc cmake -S cmake -B build -DCMAKE_ASM_COMPILER=x86_64-linux-gnu-gcc)");
  const std::string test = "cmake --build build && ctest --test-dir build -j 2 --output-on-failure";
  EXPECT_THAT(Output(test), HasSubstr("0 tests failed out of 4"));
  EXPECT_THAT(Run("cp bad/twice.S cmake && " + test).output,
              AllOf(HasSubstr("twice.S:11: error: "), HasSubstr("1 tests failed out of 4")));
}

TEST_F(Audit, RunsUnderCargo) {
  if (HostArchitecture()->name != "x86_64") GTEST_SKIP() << "the example is for x86_64";
  Output(R"(cp -rL "$DATA"/examples/cargo . && chmod -R u+w cargo)");
  const std::string test =
      "cd cargo && rm -rf target/audit && CARGO_HOME=$PWD/home "
      "RUSTFLAGS=-Clinker=x86_64-linux-gnu-gcc "
      "cargo test --offline && truestack audit -i target/audit";
  EXPECT_THAT(Output(test), AllOf(HasSubstr("test doubles ... ok"), HasSubstr("No findings.")));
  EXPECT_THAT(Run("sed -i /offset.16/d cargo/src/lib.rs && " + test).output,
              AllOf(HasSubstr("test doubles ... ok"), ContainsRegex("error: .* the CFA in 'twice'"),
                    HasSubstr("\n1 finding;")));
}

TEST_F(Audit, LeadsACheckWithTheUsersOwnMistake) {
  Output(
      "sed -i /offset.16/d good/twice.S && x86_64-linux-gnu-gcc -shared good/twice.S -o "
      "good/libtwice.so");
  EXPECT_THAT(Output("truestack check --unwinder tables -- good/test"),
              AllOf(ContainsRegex("exact %\n[^\n]*/good/libtwice.so "),
                    ContainsRegex("function\n[^\n]*wrong-table +libtwice.so +twice\n")));
}

}  // namespace
}  // namespace truestack
