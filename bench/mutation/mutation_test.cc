#include <gmock/gmock.h>

#include "bench/mutation/mutants.h"
#include "bench/mutation/readelf_rules.h"
#include "bench/mutation/trial.h"

namespace truestack::bench {
namespace {

TEST(Mutator, TouchesOneDirectiveAndNoInstruction) {
  const Mutator mutator(
      "f:\n.cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset 3, "
      "-16\nnop\nret\n.cfi_endproc",
      8);
  Dice dice(1);
  std::set<std::string> operations;
  for (int i = 0; i < 200; ++i) {
    const std::optional<Mutant> mutant = mutator.Roll(dice);
    if (!mutant) continue;
    operations.insert(mutant->operation);
    EXPECT_EQ(mutant->function, "f");
    EXPECT_THAT(
        mutant->assembly,
        testing::MatchesRegex("f:\n.cfi_startproc\n.*push %rbx\n.*nop\n.*ret\n.*cfi_endproc\n"));
    EXPECT_THAT(mutant->assembly, testing::ContainsRegex("cfa_offset 16\n|offset 3, -16\n"));
  }
  EXPECT_THAT(operations, testing::ElementsAre("change", "drop", "move"));
}

TEST(ReadelfRules, GivesEachAddressItsRow) {
  const ReadelfRules rules(R"(
00000000 0000000000000010 00000000 CIE "zR" cf=4 df=-8 ra=30
   LOC           CFA
0000000000000000 sp+0
00000014 0000000000000010 00000018 FDE cie=00000000 pc=0000000000001000..0000000000001008
00000028 0000000000000020 0000002c FDE cie=00000000 pc=0000000000001010..0000000000001020
   LOC           CFA      x29   ra
0000000000001010 sp+0     u     u
0000000000001018 sp+16    r9 (x9) c-8
)",
                           R"(
00000028 0000000000000020 0000002c FDE cie=00000000 pc=0000000000001010..0000000000001020
  DW_CFA_advance_loc: 4 to 0000000000001014
  DW_CFA_GNU_window_save
)");
  EXPECT_EQ(rules.At(0x1004), "CFA=sp+0");
  EXPECT_EQ(rules.At(0x1008), "");
  EXPECT_EQ(rules.At(0x1010), "CFA=sp+0");
  EXPECT_EQ(rules.At(0x1014), "CFA=sp+0 signed");
  EXPECT_EQ(rules.At(0x101c), "CFA=sp+16 x29=r9(x9) ra=c-8 signed");
  EXPECT_EQ(rules.At(0x1020), "");
}

TEST(Mutation, BothAuditsFindEachMutantThatMisleadsGdb) {
  int64_t misleading = 0;
  for (uint64_t seed = 0; seed < 7; ++seed) {
    const absl::StatusOr<Trial> trial = RunTrial(seed, /*mutants=*/6, testing::TempDir());
    ASSERT_TRUE(trial.ok()) << trial.status();
    EXPECT_EQ(trial->false_alarms, 0);
    misleading += std::ranges::count(trial->outcomes, true, &Outcome::misleads_gdb);
    for (const Outcome& outcome : trial->outcomes)
      EXPECT_TRUE(!outcome.misleads_gdb || (outcome.is_found && outcome.is_found_statically))
          << outcome.description;
  }
  EXPECT_GE(misleading, 15);
}

}  // namespace
}  // namespace truestack::bench
