// Each kind of fault gets its own blame, in the function that holds it.
#include "golden/check/blame/ledger.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "golden/check/blame/mismatch.h"
#include "golden/check/grade/check.h"
#include "unwind/io/child_process.h"

namespace truestack {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::StartsWith;

struct Trial {
  std::string program;
  CaptureFlags capture;
  EngineOptions engine;
  bool forgets_sp = false;  // As version 1 of the truth does.
};

std::string Fixture(const std::string& name, std::string_view arch) {
  return "fixtures/" + name + "." + std::string(arch) + ".O2-nofp";
}

EngineOptions Tables() {
  EngineOptions options;
  UseTablesAlone(options);
  return options;
}

// Of the samples in the program's own functions.
Blame BlameOf(const Trial& trial) {
  Ledger ledger({.scores_functions = true});
  uint64_t misses = 0;
  const auto observe = [&](const GradedSample& sample) {
    const Module* module = sample.stack.frames.front().module;
    if (module == nullptr || module->path().find(".so") != std::string::npos) return;
    std::vector<TrueFrame> frames(sample.truth.frames.begin(), sample.truth.frames.end());
    for (TrueFrame& frame : frames) frame.sp = trial.forgets_sp ? 0 : frame.sp;
    const TrueStack truth = {TrueFrames(frames)};
    ledger.Add({sample.number, sample.task, sample.capture, truth, sample.stack, sample.verdict});
    misses += sample.verdict == Verdict::kExact ? 0 : 1;
  };
  const auto result =
      CheckProgram({.guest = {{trial.program}}, .capture = trial.capture, .skip_loader = true},
                   {.engine = trial.engine, .observe = observe}, [](const std::string&) {});
  EXPECT_TRUE(result.ok()) << result.status();
  Blame blame = std::move(ledger).Finish();
  uint64_t blamed = 0;
  for (const BlameCause cause : kCauses) blamed += blame.SamplesOf(cause);
  EXPECT_EQ(blamed, misses);
  EXPECT_TRUE(std::ranges::is_sorted(blame.culprits, std::greater(),
                                     [](const Culprit& one) { return one.samples.total(); }));
  return blame;
}

std::set<std::string> FunctionsWith(Reason reason, const Blame& blame) {
  std::set<std::string> functions;
  for (const Culprit& culprit : blame.culprits) {
    if (culprit.reason == reason) functions.insert(culprit.function);
  }
  return functions;
}

std::set<std::string> ReasonsOf(const std::string& sampled, const Blame& blame) {
  std::set<std::string> reasons;
  for (const auto& [key, samples] : blame.functions.at({"[program]", sampled}).culprits)
    reasons.insert(std::string(NameOf(key.reason)) + " in " + key.function.function);
  return reasons;
}

// Such as "nop: TRUE RULE; not THE TABLE'S".
std::set<std::string> RulesOf(const std::string& function, const Blame& blame) {
  std::set<std::string> rules;
  for (const Culprit& culprit : blame.culprits) {
    if (culprit.function != function) continue;
    for (const BlamedInstruction& one : culprit.instructions)
      rules.insert(one.disassembly + ": " + one.true_rule + "; not " + one.table_rule);
  }
  return rules;
}

TEST(Blame, AWrongTableIsTheTablesFault) {
  for (const Architecture* arch : Architectures()) {
    SCOPED_TRACE(arch->name);
    const Blame blame = BlameOf({Fixture("wrong_table", arch->name), {}, Tables()});
    EXPECT_THAT(ReasonsOf("late_cfi", blame), Contains("wrong-table in late_cfi"));
    EXPECT_THAT(ReasonsOf("no_epilogue_cfi", blame), Contains("wrong-table in no_epilogue_cfi"));
    EXPECT_EQ(FunctionsWith(Reason::kWrongTable, blame).count("main"), 0U);
    EXPECT_EQ(blame.SamplesOf(BlameCause::kCapture) + blame.SamplesOf(BlameCause::kUnwinder), 0U);
  }
}

TEST(Blame, ShowsTheInstructionAndBothRules) {
  for (const bool forgets_sp : {false, true}) {
    EXPECT_THAT(
        RulesOf("late_cfi", BlameOf({Fixture("wrong_table", "x86_64"), {}, Tables(), forgets_sp})),
        ElementsAre("nop: cfa = sp+16, ra = [cfa-8]; not cfa = sp+8, ra = [cfa-8]",
                    "nop: cfa = sp+8, ra = [cfa-8]; not cfa = sp+16, ra = [cfa-8], bx = [cfa-16]"));
  }
}

TEST(Blame, FindsAWrongCfaBelowTheFrameWhereTheWalkFailed) {
  const Blame blame = BlameOf({"golden/check/blame/hidden_faults.aarch64", {}, Tables()});
  EXPECT_THAT(ReasonsOf("hidden_fault", blame), ElementsAre("wrong-table in hidden_fault"));
  EXPECT_THAT(RulesOf("hidden_fault", blame),
              Contains("nop: cfa = sp+32, ra = lr; not cfa = sp, ra = lr"));
}

TEST(Blame, FindsTheTableThatLostTheFramePointer) {
  const Blame blame = BlameOf({"golden/check/blame/hidden_faults.x86_64", {}, Tables()});
  EXPECT_THAT(ReasonsOf("hidden_fault", blame), ElementsAre("wrong-table in hidden_fault"));
  EXPECT_THAT(
      RulesOf("hidden_fault", blame),
      Contains("nop: cfa = sp+16, ra = [cfa-8], bp = [cfa-16]; not cfa = sp+16, ra = [cfa-8]"));
}

TEST(Blame, AShortDumpIsTheCapturesFault) {
  for (const Architecture* arch : Architectures()) {
    SCOPED_TRACE(arch->name);
    const Blame blame = BlameOf({Fixture("huge_frame", arch->name)});
    ASSERT_FALSE(blame.culprits.empty());
    const Culprit& largest = blame.culprits.front();
    EXPECT_EQ(largest.reason, Reason::kStackBytes);
    EXPECT_GT(largest.stack_bytes, 8192U);
    EXPECT_EQ(blame.SamplesOf(BlameCause::kUnwinder), 0U);
  }
}

TEST(Blame, AMissingRegisterIsTheCapturesFault) {
  const Blame no_lr = BlameOf({Fixture("leaf", "aarch64"), {.user_registers = "sp,pc,x29"}});
  EXPECT_EQ(no_lr.culprits.at(0).instructions.at(0).note, "lr was not recorded");
  EXPECT_THAT(ReasonsOf("main", no_lr), ElementsAre("register in main"));

  const Blame no_bp =
      BlameOf({"golden/check/blame/hidden_faults.x86_64", {.user_registers = "sp,ip"}});
  EXPECT_THAT(ReasonsOf("innocent", no_bp), ElementsAre("register in innocent"));
}

TEST(Blame, ASabotagedEngineIsTheUnwindersFault) {
  for (const Architecture* arch : Architectures()) {
    SCOPED_TRACE(arch->name);
    const auto off_by_a_word = [&](Rule& rule) { rule.cfa_offset += arch->word_size; };
    const Blame blame = BlameOf({Fixture("leaf", arch->name), {}, {.alter_rule = off_by_a_word}});
    EXPECT_THAT(ReasonsOf("main", blame), Contains("unwinder in main"));
    EXPECT_THAT(FunctionsWith(Reason::kWrongTable, blame), testing::Not(Contains("main")));
    EXPECT_EQ(blame.SamplesOf(BlameCause::kCapture), 0U);
  }
}

TEST(Blame, JudgesAKernelChainByWhatItHolds) {
  const std::string program = "fixtures/leaf.aarch64.O2-fp";
  EXPECT_THAT(ReasonsOf("main", BlameOf({program, {.call_graph = "fp", .user_registers = "none"}})),
              Contains("register in main"));
  const Blame ignores_lr =
      BlameOf({program, {.call_graph = "fp"}, {.methods = {Method::kFramePointer}}});
  EXPECT_THAT(ReasonsOf("main", ignores_lr), Contains("unwinder in main"));
  const Blame no_records = BlameOf({Fixture("leaf", "x86_64"), {.call_graph = "fp"}});
  EXPECT_THAT(ReasonsOf("main", no_records), ElementsAre("stack-bytes in main"));
}

// Of leaf < between_calls < outer < main < ..., it admits to skipping the second, but not the
// fourth.
TEST(Blame, GoesToTheOmissionThatWasNotAdmitted) {
  for (const char* call_graph : {"dwarf", "fp"}) {
    Ledger ledger({.scores_functions = true});
    std::vector<std::string> marks;
    const auto observe = [&](const GradedSample& sample) {
      if (!SideBySide(sample).front().truth.starts_with("leaf+")) return;
      Stack stack = sample.stack;
      stack.frames.erase(stack.frames.begin() + 3);
      stack.frames.erase(stack.frames.begin() + 1)->after_gap = true;
      const GradedSample lossy = {sample.number, sample.task, sample.capture,
                                  sample.truth,  stack,       Grade(sample.truth, stack)};
      EXPECT_EQ(lossy.verdict, Verdict::kSilent);
      ledger.Add(lossy);
      const std::vector<ChainRow> rows = SideBySide(lossy);
      marks = {rows.at(1).unwound, rows.at(3).unwound};
    };
    ASSERT_TRUE(CheckProgram({.guest = {{"fixtures/leaf.aarch64.O2-fp"}},
                              .capture = {.call_graph = call_graph},
                              .skip_loader = true},
                             {.observe = observe}, [](const std::string&) {})
                    .ok());
    EXPECT_THAT(ReasonsOf("leaf", std::move(ledger).Finish()), ElementsAre("unwinder in outer"));
    EXPECT_THAT(marks, ElementsAre("- (missing)", "- (missing) without saying so"));
  }
}

TEST(Blame, DividesStrippedCodeThatHasNoTables) {
  const std::string built = "fixtures/callback.x86_64.O2-nofp-notables";
  const std::string stripped = testing::TempDir() + "stripped";
  ASSERT_EQ(RunCommand({"x86_64-linux-gnu-strip", "-o", stripped, built}).value().exit_code, 0);
  const Blame named = BlameOf({built, {}, Tables()});
  const Blame unnamed = BlameOf({stripped, {}, Tables()});
  size_t found = 0;
  for (const Culprit& culprit : unnamed.culprits) {
    if (culprit.function.starts_with('.')) continue;
    EXPECT_THAT(culprit.function, StartsWith("code from 0x"));
    found += std::ranges::count(named.culprits, culprit.start, &Culprit::start);
  }
  EXPECT_GE(found, 3U);
  EXPECT_TRUE(unnamed.functions.contains({"[program]", "[unnamed]"}));
}

TEST(FunctionKey, LeavesOutWhatABuildChanges) {
  EXPECT_EQ(KeyOfFunction("/a/libz.so.1.2", "f.part.0"), KeyOfFunction("/b/libz.so", "f.cold"));
  EXPECT_EQ(KeyOfFunction("/a/tool-1.0", "main.run"), (FunctionKey{"[program]", "main.run"}));
  EXPECT_EQ(KeyOfFunction("/a/l b.so", " a  b\n"), (FunctionKey{"l\\x20b.so", "a b\\x0a"}));
}

}  // namespace
}  // namespace truestack
