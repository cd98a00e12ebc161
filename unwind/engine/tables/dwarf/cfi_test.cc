#include <dwarf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "unwind/engine/tables/dwarf/entries.h"
#include "unwind/engine/tables/dwarf/expression.h"
#include "unwind/engine/tables/dwarf/interpreter.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

using Program = std::vector<uint8_t>;
using testing::ElementsAre;

constexpr int kRbx = 3;
constexpr int kRbp = 6;
constexpr int kRsp = 7;
constexpr int kRip = 16;
constexpr uint64_t kSectionAddress = 0x8000;
constexpr uint64_t kFunction = 0x1000;

// An x86_64 CIE, and an FDE for 0x100 bytes at kFunction.
ByteWriter Assemble(const Program& program, bool eh_frame = true) {
  ByteWriter cie;
  cie.U32(eh_frame ? 0 : UINT32_MAX).U8(1).CString(eh_frame ? "zR" : "").Uleb(1).Sleb(-8).U8(kRip);
  if (eh_frame) cie.Uleb(1).U8(DW_EH_PE_pcrel | DW_EH_PE_sdata4);
  cie.Append(Program{DW_CFA_def_cfa, kRsp, 8, DW_CFA_offset | kRip, 1});
  ByteWriter out;
  out.U32(cie.size()).Append(cie.bytes());
  ByteWriter fde;
  if (eh_frame) {
    fde.U32(out.size() + 4).U32(kFunction - (kSectionAddress + out.size() + 8)).U32(0x100).Uleb(0);
  } else {
    fde.U32(0).U64(kFunction).U64(0x100);
  }
  fde.Append(program);
  return out.U32(fde.size()).Append(fde.bytes());
}

Rule RuleIn(Bytes section, uint64_t offset, bool eh_frame = true) {
  const FdeIndex index({{kSectionAddress, section}, eh_frame, &X86_64()});
  const std::optional<Fde> fde = index.Find(kFunction + offset);
  return fde ? CompileCfi(*fde, kFunction + offset) : Rule::Stopping(Stop::kNoRule);
}

Rule RuleAt(const Program& program, uint64_t offset) {
  return RuleIn(Assemble(program).bytes(), offset);
}

Program FramePointerPrologue() {
  return {DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset,   16,  DW_CFA_offset | kRbp, 2,
          DW_CFA_advance_loc | 3, DW_CFA_def_cfa_register, kRbp};
}

TEST(Cfi, GivesEachRowFromEitherSection) {
  for (const bool eh_frame : {true, false}) {
    const ByteWriter section = Assemble(FramePointerPrologue(), eh_frame);
    const auto cfa_at = [&](uint64_t offset) {
      const Rule rule = RuleIn(section.bytes(), offset, eh_frame);
      return std::pair<int, int>(rule.cfa_register, rule.cfa_offset);
    };
    EXPECT_EQ(cfa_at(0), std::pair(kRsp, 8));
    EXPECT_EQ(cfa_at(3), std::pair(kRsp, 16));
    EXPECT_EQ(cfa_at(4), std::pair(kRbp, 16));
    EXPECT_THAT(RuleIn(section.bytes(), 0xff, eh_frame).saved,
                ElementsAre(Location{Location::kPushed, kRbp, -16}));
    EXPECT_EQ(RuleIn(section.bytes(), 0x100, eh_frame).stop, Stop::kNoRule);
  }
}

TEST(Cfi, RestoresTheCfaWithARememberedRow) {
  const Program program = {
      DW_CFA_def_cfa_offset, 32, DW_CFA_remember_state,  DW_CFA_advance_loc | 1,
      DW_CFA_def_cfa_offset, 8,  DW_CFA_advance_loc | 1, DW_CFA_restore_state};
  EXPECT_EQ(RuleAt(program, 1).cfa_offset, 8);
  EXPECT_EQ(RuleAt(program, 2).cfa_offset, 32);
}

TEST(Cfi, TellsARedZoneSlotFromAPoppedOne) {
  EXPECT_THAT(RuleAt({DW_CFA_offset | kRbx, 2}, 0).saved,
              ElementsAre(Location{Location::kAtCfa, kRbx, -16}));
  const Program popped = {
      DW_CFA_offset | kRbx,  2, DW_CFA_def_cfa_offset, 16, DW_CFA_advance_loc | 1,
      DW_CFA_def_cfa_offset, 8};
  EXPECT_THAT(RuleAt(popped, 1).saved, ElementsAre(Location{Location::kPushed, kRbx, -16}));
}

TEST(Cfi, SaysWhyThereIsNoCaller) {
  EXPECT_EQ(RuleAt({DW_CFA_undefined, kRip}, 0).stop, Stop::kOutermost);
  EXPECT_EQ(RuleAt({DW_CFA_def_cfa, 5, 0, DW_CFA_offset | kRbx, 0}, 0).stop,
            Stop::kSwitchingStacks);
  EXPECT_EQ(RuleAt({DW_CFA_restore_state}, 0).stop, Stop::kBadTable);
  EXPECT_EQ(RuleAt({0x3f, 0}, 0).stop, Stop::kBadTable);
  EXPECT_EQ(RuleAt(Program(kMaxRememberedRows + 1, DW_CFA_remember_state), 0).stop,
            Stop::kBadTable);
}

TEST(Cfi, GivesNoRuleFromASectionCutAtAnyLength) {
  const ByteWriter section = Assemble(FramePointerPrologue());
  for (size_t size = 0; size < section.size(); ++size) {
    EXPECT_EQ(RuleIn(section.bytes().first(size), 4).stop, Stop::kNoRule) << size;
  }
}

TEST(Cfi, ReadsPastPaddingButNotThroughAHole) {
  const auto entries_after = [](size_t zeros) {
    const ByteWriter section = ByteWriter().Zeros(zeros).Append(Assemble({}).bytes());
    return EntryOffsets({{kSectionAddress, section.bytes()}, true, &X86_64()}).size();
  };
  EXPECT_EQ(entries_after(64), 16 + 2);
  EXPECT_EQ(entries_after(1 << 20), 1 << 14);
}

TEST(Cfi, NamesOnlyRealRegistersWhateverTheProgram) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    Program program(random() % 12);
    for (uint8_t& byte : program) byte = random() % 2 == 0 ? random() % 0x18 : random();
    const Rule rule = RuleAt(program, 0x80);
    if (rule.stop) continue;
    ASSERT_TRUE(rule.cfa_is_expression || rule.cfa_register < kMaxRegisters);
    for (const Location& location : rule.saved) ASSERT_LT(location.reg, kMaxRegisters);
  }
}

using Outcome = std::variant<uint64_t, Stop>;

// SP is 0x100, where the dump holds the word 0x1122334455667788.
Outcome Evaluate(const Program& program, uint64_t pc = 0) {
  Registers registers;
  registers.Set(kRsp, 0x100);
  registers.Set(kRip, pc);
  const ByteWriter stack = ByteWriter().U64(0x1122334455667788);
  uint64_t result = 0;
  const std::optional<Stop> stop =
      EvaluateExpression(ByteReader(program), X86_64(), registers,
                         StackDump(X86_64(), 0x100, stack.bytes()), std::nullopt, result);
  return stop ? Outcome(*stop) : Outcome(result);
}

TEST(Expression, FindsTheCfaInAPltStub) {
  const Program plt = {DW_OP_breg7, 8,        DW_OP_breg16, 0,         DW_OP_lit15, DW_OP_and,
                       DW_OP_lit11, DW_OP_ge, DW_OP_lit3,   DW_OP_shl, DW_OP_plus};
  EXPECT_EQ(Evaluate(plt, 0x1006), Outcome(0x108U));
  EXPECT_EQ(Evaluate(plt, 0x100b), Outcome(0x110U));
}

TEST(Expression, Computes) {
  EXPECT_EQ(Evaluate({DW_OP_breg7, 0, DW_OP_deref_size, 2}), Outcome(0x7788U));
  EXPECT_EQ(Evaluate({DW_OP_lit9, DW_OP_lit2, DW_OP_minus}), Outcome(7U));
  EXPECT_EQ(Evaluate({DW_OP_const1s, 0xf8, DW_OP_lit2, DW_OP_div, DW_OP_abs}), Outcome(4U));
  EXPECT_EQ(Evaluate({DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot}), Outcome(2U));
  EXPECT_EQ(Evaluate({DW_OP_lit5, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_neg}), Outcome(5U));
}

TEST(Expression, SaysWhyItCannot) {
  EXPECT_EQ(Evaluate({DW_OP_breg7, 8, DW_OP_deref}), Outcome(Stop::kEndOfDump));
  EXPECT_EQ(Evaluate({DW_OP_breg6, 0}), Outcome(Stop::kMissingRegister));
  EXPECT_EQ(Evaluate({DW_OP_lit1, DW_OP_lit0, DW_OP_div}), Outcome(Stop::kBadTable));
  EXPECT_EQ(Evaluate({DW_OP_plus}), Outcome(Stop::kBadTable));
  EXPECT_EQ(Evaluate({DW_OP_skip, 0xfd, 0xff}), Outcome(Stop::kBadTable));
  EXPECT_EQ(Evaluate(Program(kMaxExpressionDepth + 1, DW_OP_lit0)), Outcome(Stop::kBadTable));
}

}  // namespace
}  // namespace truestack
