// The rules for what compilers, linkers and C libraries write on riscv64.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(Riscv64Rules, PrologueAndEpilogue) {
  ExpectRules("riscv64", R"(
    .function f
      => code: cfa = sp, ra = ra
      1141  addi sp, sp, -16
      => code: cfa = sp+16, ra = ra
      e406  sd ra, 8(sp)
      => code: cfa = sp+16, ra = [cfa-8]
      e022  sd s0, 0(sp)
      links => inherited, ra in lr, cfa = sp+16
      0800  addi s0, sp, 16
      links => own record, ra in lr, cfa = sp+16, cfa = fp+0
      9502  jalr a0
      return => code: cfa = sp+16, ra = [cfa-8], s0 = [cfa-16]
      links return => own record, cfa = sp+16, cfa = fp+0
      60a2  ld ra, 8(sp)
      6402  ld s0, 0(sp)
      links => inherited, ra in lr, cfa = sp+16
      0141  addi sp, sp, 16
      => code: cfa = sp, ra = ra
      8082  ret
  )");
}

TEST(Riscv64Rules, CallsOfEachLength) {
  ExpectRulesEvenIfStripped("riscv64", R"(
    .function leaf
      8082               ret
    .function f
      1141               addi sp, sp, -16
      e406               sd ra, 8(sp)
      00000097 ffa080e7  call leaf
      return => code: cfa = sp+16, ra = [cfa-8]
      ff3ff0ef           jal leaf
      return => code: cfa = sp+16, ra = [cfa-8]
      9782               jalr a5
      return => code: cfa = sp+16, ra = [cfa-8]
      60a2               ld ra, 8(sp)
      return => follows no call
      0141               addi sp, sp, 16
      8082               ret
  )");
}

TEST(Riscv64Rules, FrameSizeInARegister) {
  ExpectRulesEvenIfStripped("riscv64", R"(
    .function f
      1141      addi sp, sp, -16
      e406      sd ra, 8(sp)
      6509      lui a0, 2
      f405051b  addiw a0, a0, -192
      40a10133  sub sp, sp, a0
      9582      jalr a1
      return => code: cfa = sp+8016, ra = [cfa-8]
      6289      lui t0, 2
      f4028293  addi t0, t0, -192
      9116      add sp, sp, t0
      => code: cfa = sp+16, ra = [cfa-8]
      60a2      ld ra, 8(sp)
      0141      addi sp, sp, 16
      8082      ret
  )");
}

TEST(Riscv64Rules, Alloca) {
  ExpectRulesEvenIfStripped("riscv64", R"(
    .function f
      1141      addi sp, sp, -16
      e406      sd ra, 8(sp)
      e022      sd s0, 0(sp)
      0800      addi s0, sp, 16
      40a10133  sub sp, sp, a0
      fc017113  andi sp, sp, -64
      9582      jalr a1
      return => code: cfa = s0, ra = [cfa-8], s0 = [cfa-16]
      ff040113  addi sp, s0, -16
      60a2      ld ra, 8(sp)
      6402      ld s0, 0(sp)
      0141      addi sp, sp, 16
      8082      ret
  )");
}

TEST(Riscv64Rules, FarTailCall) {
  ExpectRulesEvenIfStripped("riscv64", R"(
    .function leaf
      8082      ret
    .function f
      1141      addi sp, sp, -16
      e406      sd ra, 8(sp)
      9502      jalr a0
      => code: cfa = sp+16, ra = [cfa-8]
      60a2      ld ra, 8(sp)
      0141      addi sp, sp, 16
      => code: cfa = sp, ra = ra
    far:
      00000317  auipc t1, %pcrel_hi(leaf)
      => code: cfa = sp, ra = ra
      ff430067  jalr zero, %pcrel_lo(far)(t1)
  )");
}

TEST(Riscv64Rules, IndirectTailCallWithNoEntryInSight) {
  ExpectRules("riscv64", R"(
      => code: cfa = sp+16, ra = [cfa-8]
      60a2  ld ra, 8(sp)
      0141  addi sp, sp, 16
      => code: cfa = sp, ra = ra
      8782  jr a5
  )");
}

TEST(Riscv64Rules, LazyPlt) {
  ExpectRules("riscv64", R"(
    .import puts
    .plt
      => code: cfa = sp, ra = ra
      00003397  auipc t2, 3
      41c30333  sub t1, t1, t3
      8003be03  ld t3, -2048(t2)
      => code: cfa = sp, ra = ra
      8e02      jr t3
    stub:
      => code: cfa = sp, ra = ra
      00002e17  auipc t3, %pcrel_hi(puts_slot)
      7f2e3e03  ld t3, %pcrel_lo(stub)(t3)
      => code: cfa = sp, ra = ra
      000e0367  jalr t1, t3
      return => follows no call
      0001      nop
  )");
}

TEST(Riscv64Rules, CloneIsToldApartByItsResult) {
  const TestProgram program("riscv64", R"(
    .function clone
      00000073  ecall
    shared:
      00054363  bltz a0, parent
      c111      beqz a0, child
    parent:
      8082      ret
    child:
      6582      ld a1, 0(sp)
      6522      ld a0, 8(sp)
      9582      jalr a1
    .end
    .entry
      fefff0ef  jal clone
    in_start:
      9002      ebreak
  )");
  EXPECT_EQ(program.Walk({.pc = "shared+4", .registers = "ra=in_start a0=0", .stack = "0"}),
            "shared+4; outermost");
  EXPECT_EQ(program.Walk({.pc = "shared", .registers = "ra=in_start a0=77", .stack = "0"}),
            "shared, code in_start; outermost");
}

// The context holds the PC and then x1 to x31, after 38 words.
TEST(Riscv64Rules, SignalTrampoline) {
  const TestProgram program("riscv64", R"(
    .function restorer
      08b00893  li a7, 139
      00000073  ecall
    .function leaf
      8082      ret
    .entry
      fffff0ef  jal leaf
    in_start:
      9002      ebreak
  )");
  EXPECT_EQ(program.Walk({.pc = "restorer", .stack = "0*38 leaf in_start sp+1024"}),
            "restorer, signal at leaf, code in_start; outermost");
}

// The kernel writes LR in place of the return address of the first record.
class Riscv64Chain : public testing::Test {
 protected:
  const TestProgram program_{"riscv64", R"(
    .entry
      006000ef  jal main
    in_start:
      9002      ebreak
    .function main
      1141      addi sp, sp, -16
      e406      sd ra, 8(sp)
      e022      sd s0, 0(sp)
      0800      addi s0, sp, 16
      008000ef  jal f
    in_main:
      9502      jalr a0
    after_pointer:
      bffd      j in_main
    .function f
      1141      addi sp, sp, -16
      e022      sd s0, 0(sp)
      0800      addi s0, sp, 16
    half_record:
      links => own record, leaf record, ra in lr, cfa = sp+16
      e406      sd ra, 8(sp)
    before_call:
      9502      jalr a0
    in_f:
      60a2      ld ra, 8(sp)
      6402      ld s0, 0(sp)
      0141      addi sp, sp, 16
      8082      ret
    .function frameless
      8082      ret
    .function gcc_leaf
      1141      addi sp, sp, -16
      e422      sd s0, 8(sp)
      0800      addi s0, sp, 16
    in_gcc_leaf:
      links => other use, leaf record, ra in lr, cfa = sp+16
      6422      ld s0, 8(sp)
      0141      addi sp, sp, 16
      8082      ret
  )"};
};

TEST_F(Riscv64Chain, IsWholeWhileLrRepeatsTheRecord) {
  EXPECT_EQ(program_.Walk({.pc = "before_call", .chain = "in_main in_start"}),
            "before_call, lr in_main, fp in_start; outermost");
  EXPECT_EQ(program_.Walk({.pc = "half_record", .chain = "in_main in_start"}),
            "half_record, lr in_main, fp in_start; outermost");
}

TEST_F(Riscv64Chain, HasAGapWhereTheReplacedLinkWasNeeded) {
  EXPECT_EQ(program_.Walk({.pc = "in_f", .chain = "in_f in_start"}),
            "in_f, gap inferred main, fp in_start; outermost");
  EXPECT_EQ(program_.Walk({.pc = "frameless", .chain = "in_f in_start"}),
            "frameless, lr in_f, gap inferred main, fp in_start; outermost");
}

TEST_F(Riscv64Chain, EndsAfterALeafRecordUnlessThereAreStackBytes) {
  EXPECT_EQ(program_.Walk({.pc = "in_gcc_leaf", .chain = "after_pointer in_start"}),
            "in_gcc_leaf, lr after_pointer; no-frame-pointer");
  EXPECT_EQ(program_.Walk({.pc = "in_gcc_leaf",
                           .registers = "ra=after_pointer s0=sp+16",
                           .stack = "0 sp+32 0 in_start",
                           .options = "methods=fp+lr"}),
            "in_gcc_leaf, lr after_pointer, fp in_start; outermost");
}

TEST(Riscv64Rules, NarrowLoadsAndTheShadowStackLeaveTheFrameAlone) {
  ExpectRulesEvenIfStripped("riscv64", R"(
    .function f
      6081      c.sspush ra
      => code: cfa = sp, ra = ra
      1141      addi sp, sp, -16
      e406      sd ra, 8(sp)
      811c      c.lbu a5, 0(a0)
      9502      jalr a0
      return => code: cfa = sp+16, ra = [cfa-8]
      891c      c.sb a5, 0(a0)
      60a2      ld ra, 8(sp)
      0141      addi sp, sp, 16
      cdc0c073  sspopchk ra
      8082      ret
  )");
}

TEST(Riscv64Rules, CalleeWithAnUnknownInstructionMayReturn) {
  ExpectRules("riscv64", R"(
    .function unknown
      => code: cfa = sp, ra = ra
      9000      reserved
      8082      ret
    .function f
      1141      addi sp, sp, -16
      e406      sd ra, 8(sp)
      ff9ff0ef  jal unknown
      9502      jalr a0
      return => code: cfa = sp+16, ra = [cfa-8]
      0000      unimp
  )");
}

TEST(Riscv64Rules, PushAndPopOfZcmp) {
  ExpectRulesEvenIfStripped("riscv64", R"(
    .attribute rv64i2p1_zca1p0_zcmp1p0
    .function f
      => code: cfa = sp, ra = ra
      b866  cm.push {ra, s0-s1}, -48
      ac26  cm.mvsa01 s0, s1
      9502  jalr a0
      return => code: cfa = sp+48, ra = [cfa-24], s0 = [cfa-16], s1 = [cfa-8]
      => code: cfa = sp+48, ra = [cfa-24], s0 = [cfa-16], s1 = [cfa-8]
      be66  cm.popret {ra, s0-s1}, 48
    .function g
      b842  cm.push {ra}, -16
      9502  jalr a0
      => code: cfa = sp+16, ra = [cfa-8]
      ba42  cm.pop {ra}, 16
      => code: cfa = sp, ra = ra
      8082  ret
  )");
}

TEST(Riscv64Rules, WithoutZcmpTheSameBytesStoreAFloat) {
  ExpectRules("riscv64", R"(
    .attribute rv64i2p1_d2p2_c2p0
    .function f
      b866  fsd fs9, 48(sp)
      => code: cfa = sp, ra = ra
      be66  fsd fs9, 312(sp)
      8082  ret
  )");
}

constexpr std::string_view kSaveAndRestore = R"(
    .function save_2
      1101      addi sp, sp, -32
      4301      li t1, 0
      e426      sd s1, 8(sp)
      a019      j shared
    .function save_1
      1101      addi sp, sp, -32
      4305      li t1, 1
    shared:
      => code: cfa = sp+32, ra = t0
      why => private-call
      e822      sd s0, 16(sp)
      ec06      sd ra, 24(sp)
      0312      slli t1, t1, 4
      911a      add sp, sp, t1
    saved:
      8282      jr t0
    .function restore_1
      => code: cfa = sp+16, ra = [cfa-8], s0 = [cfa-16]
      6402      ld s0, 0(sp)
      60a2      ld ra, 8(sp)
      0141      addi sp, sp, 16
      8082      ret
    .function f
      febff2ef  jal t0, save_1
    in_prologue:
      return => code: cfa = sp, ra = ra
      => code: cfa = sp+16, ra = [cfa-8], s0 = [cfa-16]
      9502      jalr a0
    in_f:
      return => code: cfa = sp+16, ra = [cfa-8], s0 = [cfa-16]
      => code: cfa = sp+16, ra = [cfa-8], s0 = [cfa-16]
      bfcd      j restore_1
    .end
      .cfi_startproc
      .cfi_undefined ra
      9502      jalr a0
    in_start:
      0000      unimp
)";

TEST(Riscv64Rules, SaverIsCalledThroughT0AndLeavesRaLive) {
  for (const Symbols symbols : {Symbols::kKept, Symbols::kStripped}) {
    const TestProgram program("riscv64", kSaveAndRestore, symbols);
    EXPECT_EQ(program.Walk(
                  {.pc = "shared", .registers = "t0=in_prologue ra=in_f", .stack = "0*5 in_start"}),
              "shared, code in_prologue, code in_f, code in_start; outermost");
    EXPECT_EQ(
        program.Walk(
            {.pc = "saved", .registers = "t0=in_prologue t1=16 ra=in_f", .stack = "0*3 in_start"}),
        "saved, code in_prologue, code in_f, code in_start; outermost");
  }
}

TEST(Riscv64Rules, TableWithReturnColumnT0IsNotRepairedAsIfRaWereTheLink) {
  ExpectRules("riscv64", R"(
    .function save
      .cfi_startproc
      .cfi_return_column t0
      1141  addi sp, sp, -16
      .cfi_def_cfa_offset 16
      e406  sd ra, 8(sp)
      => cfi: cfa = sp+16, ra = t0
      checked => cfi: cfa = sp+16, ra = t0
      c111  beqz a0, .+4
      0001  nop
      8282  jr t0
  )");
}

TEST(Riscv64Rules, JumpThroughALoadedT0IsNoReturn) {
  ExpectRules("riscv64", R"(
    .function f
      1141      addi sp, sp, -16
      e406      sd ra, 8(sp)
      00053283  ld t0, 0(a0)
      => code: cfa = sp+16, ra = [cfa-8]
      8282      jr t0
  )");
}

TEST(Riscv64Rules, OutlinedPrologueLeavesAnEmptyTable) {
  ExpectRules("riscv64", R"(
    .function prologue
      1141      addi sp, sp, -16
      e406      sd ra, 8(sp)
      8282      jr t0
    .function f
      .cfi_startproc
      => cfi: cfa = sp, ra = ra
      ffbff2ef  jal t0, prologue
      9502      jalr a0
      => code: cfa = sp+16, ra = [cfa-8]
      why => from-entry, private-call
      9502      jalr a0
      0000      unimp
  )");
}

}  // namespace
}  // namespace truestack
