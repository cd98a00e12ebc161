// The rules for what compilers, linkers and C libraries write on aarch64.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(Aarch64Rules, PrologueAndEpilogue) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function f
      => code: cfa = sp, ra = lr
      links => inherited, ra in lr, cfa = sp+0
      a9be7bfd  stp x29, x30, [sp, #-32]!
      => code: cfa = sp+32, ra = [cfa-24], x29 = [cfa-32]
      links => inherited, ra in lr, cfa = sp+32
      910003fd  mov x29, sp
      links => own record, ra in lr, cfa = sp+32, cfa = fp+32
      f9000bf3  str x19, [sp, #16]
      d63f0000  blr x0
      return => code: cfa = sp+32, ra = [cfa-24], x19 = [cfa-16], x29 = [cfa-32]
      links => own record, cfa = sp+32, cfa = fp+32
      f9400bf3  ldr x19, [sp, #16]
      a8c27bfd  ldp x29, x30, [sp], #32
      => code: cfa = sp, ra = lr
      links => inherited, ra in lr, cfa = sp+0
      d65f03c0  ret
  )");
}

TEST(Aarch64Rules, LeafWithLocals) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function f
      d14007ff  sub sp, sp, #1, lsl #12
      => code: cfa = sp+4096, ra = lr
      links => inherited, ra in lr, cfa = sp+4096
      914007ff  add sp, sp, #1, lsl #12
      d65f03c0  ret
  )");
}

TEST(Aarch64Rules, FrameSizeInARegister) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function f
      d282720c  mov x12, #5008
      cb2c63ff  sub sp, sp, x12
      a9007bfd  stp x29, x30, [sp]
      d63f0000  blr x0
      return => code: cfa = sp+5008, ra = [cfa-5000], x29 = [cfa-5008]
      a9407bfd  ldp x29, x30, [sp]
      d282720c  mov x12, #5008
      8b2c63ff  add sp, sp, x12
      => code: cfa = sp, ra = lr
      d65f03c0  ret
  )");
}

TEST(Aarch64Rules, AllocaAndScalableVectors) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function f
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      910003fd  mov x29, sp
      043f57df  addvl sp, sp, #-2
      => code: cfa = x29+16, ra = [cfa-8], x29 = [cfa-16]
      cb2163ff  sub sp, sp, x1
      d63f0000  blr x0
      return => code: cfa = x29+16, ra = [cfa-8], x29 = [cfa-16]
      910003bf  mov sp, x29
      a8c17bfd  ldp x29, x30, [sp], #16
      d65f03c0  ret
  )");
}

TEST(Aarch64Rules, SignedReturnAddress) {
  const TestProgram program("aarch64", R"(
    .function f
      d503233f  paciasp
      => code: cfa = sp, ra = lr
      a9bf7bfd  stp x29, x30, [sp, #-16]!
    body:
      d63f0000  blr x0
      a8c17bfd  ldp x29, x30, [sp], #16
      => code: cfa = sp, ra = lr
      d65f0bff  retaa
    .entry
      97fffffb  bl f
    in_start:
      d4200000  brk #0
  )");
  EXPECT_EQ(program.Walk({.pc = "body", .stack = "0 in_start+0x2b000000000000"}),
            "body, code in_start; outermost");
}

TEST(Aarch64Rules, ShrinkWrapping) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function f
      => code: cfa = sp, ra = lr
      b40000a0  cbz x0, early
      f81f0ffe  str x30, [sp, #-16]!
      d63f0000  blr x0
      return => code: cfa = sp+16, ra = [cfa-16]
      links return => inherited, cfa = sp+16
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
    early:
      => code: cfa = sp, ra = lr
      52800020  mov w0, #1
      d65f03c0  ret
  )");
}

TEST(Aarch64Rules, IndirectTailCall) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function f
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      d63f0000  blr x0
      => code: cfa = sp+16, ra = [cfa-8], x29 = [cfa-16]
      a8c17bfd  ldp x29, x30, [sp], #16
      => code: cfa = sp, ra = lr
      aa0003f0  mov x16, x0
      => code: cfa = sp, ra = lr
      d61f0200  br x16
  )");
}

TEST(Aarch64Rules, JumpTable) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function f
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      38604820  ldrb w0, [x1, w0, uxtw]
      10000061  adr x1, cases
      8b208820  add x0, x1, w0, sxtb #2
      => code: cfa = sp+16, ra = [cfa-8], x29 = [cfa-16]
      d61f0000  br x0
    cases:
      => code: cfa = sp+16, ra = [cfa-8], x29 = [cfa-16]
      d63f0040  blr x2
      return => code: cfa = sp+16, ra = [cfa-8], x29 = [cfa-16]
      a8c17bfd  ldp x29, x30, [sp], #16
      d65f03c0  ret
  )");
}

TEST(Aarch64Rules, ReturnAddressKeptInAnotherRegister) {
  ExpectRules("aarch64", R"(
    .function strlen
      d2800000  mov x0, #0
      d65f03c0  ret
    .function rawmemchr
      aa1e03ef  mov x15, x30
      97fffffd  bl strlen
      return => code: cfa = sp, ra = x15
      => code: cfa = sp, ra = x15
      d65f01e0  ret x15
  )");
}

TEST(Aarch64Rules, LazyPlt) {
  ExpectRules("aarch64", R"(
    .import puts
    .plt
      => code: cfa = sp, ra = lr
      a9bf7bf0  stp x16, x30, [sp, #-16]!
      => code: cfa = sp+16, ra = lr
      f0000010  adrp x16, puts_slot
      f9400a11  ldr x17, [x16, #16]
      => code: cfa = sp+16, ra = lr
      d61f0220  br x17
      => code: cfa = sp, ra = lr
      links => inherited, ra in lr, cfa = sp+0
      f0000010  adrp x16, puts_slot
      f9400211  ldr x17, [x16, :lo12:puts_slot]
      91000210  add x16, x16, :lo12:puts_slot
      => code: cfa = sp, ra = lr
      d61f0220  br x17
  )");
}

TEST(Aarch64Rules, Veneer) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function before
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      d63f0000  blr x0
      a8c17bfd  ldp x29, x30, [sp], #16
      d65f03c0  ret
    .function veneer
      => code: cfa = sp, ra = lr
      90000010  adrp x16, before
      91000210  add x16, x16, :lo12:before
      => code: cfa = sp, ra = lr
      d61f0200  br x16
  )");
}

TEST(Aarch64Rules, CloneIsToldApartByItsResult) {
  const TestProgram program("aarch64", R"(
    .function clone
      d2801b88  mov x8, #220
    at_syscall:
      d4000001  svc #0
    shared:
      f100001f  cmp x0, #0
    still_shared:
      54000040  b.eq child
    parent:
      d65f03c0  ret
    child:
      d280001d  mov x29, #0
      d63f0140  blr x10
    .end
    .entry
      97fffff9  bl clone
    in_start:
      d4200000  brk #0
  )");
  const auto walk = [&](const char* pc, const std::string& result) {
    return program.Walk({.pc = pc, .registers = "lr=in_start " + result, .stack = "0"});
  };
  EXPECT_EQ(walk("shared", "x0=0"), "shared; outermost");
  EXPECT_EQ(walk("still_shared", "x0=0"), "still_shared; outermost");
  EXPECT_EQ(walk("shared", "x0=77"), "shared, code in_start; outermost");
  EXPECT_EQ(walk("shared", ""), "shared; ambiguous-code");
  EXPECT_EQ(walk("at_syscall", "x0=0"), "at_syscall, code in_start; outermost");
  EXPECT_EQ(walk("parent", ""), "parent, code in_start; outermost");
}

TEST(Aarch64Rules, OtherSystemCallsReturnOnlyOnce) {
  const TestProgram program("aarch64", R"(
    .function read
      d4000001  svc #0
    after:
      b4000040  cbz x0, hook
      d65f03c0  ret
    hook:
      d63f0140  blr x10
    .end
    .entry
      97fffffc  bl read
    in_start:
      d4200000  brk #0
  )");
  EXPECT_EQ(program.Walk({.pc = "after", .registers = "lr=in_start x0=0", .stack = "0"}),
            "after, code in_start; outermost");
}

// The context holds x0 to x30, SP and the PC, after 39 words.
TEST(Aarch64Rules, SignalTrampoline) {
  const TestProgram program("aarch64", R"(
    .map page [sigpage]
    .function restorer
      d2801168  mov x8, #139
      d4000001  svc #0
    .function leaf
      d65f03c0  ret
    .entry
      97ffffff  bl leaf
    in_start:
      d4200000  brk #0
  )");
  const std::string stack = "0*39 0*30 in_start sp+1024 leaf";
  EXPECT_EQ(program.Walk({.pc = "restorer+4", .stack = stack}),
            "restorer+4, signal at leaf, code in_start; outermost");
  EXPECT_EQ(
      program.Walk({.pc = "page", .stack = stack, .why = "signal-page, program-entry, from-entry"}),
      "page, signal at leaf, code in_start; outermost");
}

TEST(Aarch64Rules, ReturnAddressSignedWithThePc) {
  ExpectRules("aarch64", R"(
    .function f
      .cfi_startproc
      .cfi_escape 0x2c
      dac1a3fe  paciasppc
      f81f0ffe  str x30, [sp, #-16]!
      .cfi_def_cfa_offset 16
      .cfi_offset lr, -16
      d63f0000  blr x0
      methods=cfi return => cfi: cfa = sp+16, ra = [cfa-16]
      f84107fe  ldr x30, [sp], #16
      => code: cfa = sp, ra = lr
      5500009f  retaasppc f
  )");
}

TEST(Aarch64Rules, OutlinerKeepsLrInAnotherRegister) {
  const TestProgram program("aarch64", R"(
    .function piece
      .cfi_startproc
      .fill 5, 91000400
      d65f03c0  ret
    .function f
      .cfi_startproc
      aa1e03e2  mov x2, x30
      97fffff9  bl piece
    in_f:
      => cfi: cfa = sp, ra = x2
      return => cfi: cfa = sp, ra = x2
      why return => table, parked-lr
      methods=code return => code: cfa = sp, ra = x2
      aa0203fe  mov x30, x2
      => cfi: cfa = sp, ra = lr
      d65f03c0  ret
    .end
      .cfi_startproc
      .cfi_undefined lr
      d63f0000  blr x0
    in_start:
      00000000  udf
  )");
  EXPECT_EQ(program.Walk({.pc = "piece", .registers = "lr=in_f x2=in_start", .stack = "0"}),
            "piece, cfi in_f, cfi in_start; outermost");
}

TEST(Aarch64Rules, OutlinerKeepsLrOnTheStack) {
  ExpectRules("aarch64", R"(
    .function piece
      d65f03c0  ret
    .function f
      .cfi_startproc
      f81f0ffe  str x30, [sp, #-16]!
      => cfi: cfa = sp+16, ra = [cfa-16]
      97fffffe  bl piece
      => cfi: cfa = sp+16, ra = [cfa-16]
      return => cfi: cfa = sp+16, ra = [cfa-16]
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
  )");
}

TEST(Aarch64Rules, ResultMovedToLrIsNotTheReturnAddress) {
  ExpectRules("aarch64", R"(
    .function piece
      91000400  add x0, x0, #1
      d65f03c0  ret
    .function f
      d503201f  nop
      97fffffd  bl piece
      return => none (no-rule)
      aa0003fe  mov x30, x0
      d65f03c0  ret
  )");
}

TEST(Aarch64Rules, OutlinedEpilogueHasItsCallersFrame) {
  ExpectRules("aarch64", R"(
    .function epilogue
      .cfi_startproc
      => code: cfa = sp+16, ra = [cfa-16]
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
    .function f
      f81f0ffe  str x30, [sp, #-16]!
      d63f0000  blr x0
      => code: cfa = sp+16, ra = [cfa-16]
      17fffffc  b epilogue
  )");
}

TEST(Aarch64Rules, JumpIsACallIfLrPointsJustPastIt) {
  const TestProgram program("aarch64", R"(
    .entry
      94000002  bl f
    in_start:
      00000000  udf
    .function f
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      1000007e  adr x30, after_call
      aa0203f1  mov x17, x2
      d61f0220  br x17
    after_call:
      a8c17bfd  ldp x29, x30, [sp], #16
      d61f0220  br x17
    after_jump:
      d65f03c0  ret
    .function leaf
      d65f03c0  ret
  )");
  EXPECT_EQ(program.Walk({.pc = "leaf", .registers = "lr=after_call", .stack = "0 in_start"}),
            "leaf, code after_call, code in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "leaf", .registers = "lr=after_jump", .stack = "0 in_start"}),
            "leaf; bad-return-address");
}

TEST(Aarch64Rules, CodeThatFollowsACallIsNoVeneer) {
  ExpectRules("aarch64", R"(
    .function f
      d65f03c0  ret
    .end
      d63f0040  blr x2
      aa0203f1  mov x17, x2
      => none (no-rule)
      d61f0220  br x17
    .function g
      d65f03c0  ret
    .end
      aa0203f1  mov x17, x2
      why => veneer
      d61f0220  br x17
  )");
}

TEST(Aarch64Rules, LongjmpWithNoTable) {
  ExpectRules("aarch64", R"(
    .function jump
      => code: cfa = sp, ra = lr
      a945781d  ldp x29, x30, [x0, #80]
      f9403402  ldr x2, [x0, #104]
      9100005f  mov sp, x2
      => none (switching-stacks)
      d61f03c0  br x30
  )");
}

TEST(Aarch64Rules, CloneWithNoTable) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function clone
      d4000001  svc #0
      b4000040  cbz x0, .+8
      => code: cfa = sp, ra = lr
      d65f03c0  ret
      => no caller
      a8c103e1  ldp x1, x0, [sp], #16
      d63f0020  blr x1
      return => no caller
      d2800ba8  mov x8, #93
      d4000001  svc #0
    .function keeps_lr
      f81f0ffe  str x30, [sp, #-16]!
      d4000001  svc #0
      b4000060  cbz x0, .+12
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
      d63f0020  blr x1
      return => code: cfa = sp+16, ra = [cfa-16]
      d4000001  svc #0
      17fffffc  b .-16
  )");
}

}  // namespace
}  // namespace truestack
