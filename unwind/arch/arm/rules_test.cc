// The rules for what compilers, linkers and C libraries write on 32-bit Arm.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(ArmRules, ThumbPrologueAndEpilogue) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      => code: cfa = sp, ra = lr
      b510       push {r4, lr}
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      links => inherited, ra in lr, cfa = sp+8
      ed2d 8b04  vpush {d8-d9}
      b082       sub sp, #8
      4798       blx r3
      return => code: cfa = sp+32, ra = [cfa-4], r4 = [cfa-8]
      links return => inherited, cfa = sp+32
      b002       add sp, #8
      => code: cfa = sp+24, ra = [cfa-4], r4 = [cfa-8]
      ecbd 8b04  vpop {d8-d9}
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      bd10       pop {r4, pc}
  )");
}

TEST(ArmRules, ArmPrologueAndEpilogue) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .function f
      => code: cfa = sp, ra = lr
      e52de004  str lr, [sp, #-4]!
      => code: cfa = sp+4, ra = [cfa-4]
      e24dd00c  sub sp, sp, #12
      e12fff33  blx r3
      return => code: cfa = sp+16, ra = [cfa-4]
      e28dd00c  add sp, sp, #12
      => code: cfa = sp+4, ra = [cfa-4]
      e49df004  ldr pc, [sp], #4
  )");
}

TEST(ArmRules, VariadicFunctionSpillsBeforeItPushesLr) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      b40e       push {r1, r2, r3}
      => code: cfa = sp+12, ra = lr
      b500       push {lr}
      4780       blx r0
      return => code: cfa = sp+16, ra = [cfa-16]
      f85d eb04  ldr lr, [sp], #4
      => code: cfa = sp+12, ra = lr
      b003       add sp, #12
      => code: cfa = sp, ra = lr
      4770       bx lr
  )");
}

TEST(ArmRules, ThumbAllocaHangsFromR7) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      b580       push {r7, lr}
      af00       add r7, sp, #0
      ebad 0d00  sub sp, sp, r0
      4798       blx r3
      return => code: cfa = r7+8, ra = [cfa-4], r7 = [cfa-8]
      46bd       mov sp, r7
      bd80       pop {r7, pc}
  )");
}

TEST(ArmRules, AComputedJumpMayComeBackAfterAlloca) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      b580       push {r7, lr}
      af00       add r7, sp, #0
      b118       cbz r0, done
      ebad 0d00  sub sp, sp, r0
      680b       ldr r3, [r1]
      4718       bx r3
    done:
      4798       blx r3
      return => code: cfa = r7+8, ra = [cfa-4], r7 = [cfa-8]
      46bd       mov sp, r7
      bd80       pop {r7, pc}
  )");
}

TEST(ArmRules, DataThatLooksLikeAPushStartsNoFunction) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      b510  push {r4, lr}
      b082  sub sp, #8
      e002  b body
    done:
      b002  add sp, #8
      bd10  pop {r4, pc}
      b500  .short 0xb500
    body:
      4798  blx r3
      return => code: cfa = sp+16, ra = [cfa-4], r4 = [cfa-8]
      e7fa  b done
  )");
}

TEST(ArmRules, ApcsFrame) {
  ExpectRules("armv7", R"(
    .function f
      e1a0c00d  mov ip, sp
      e92dd800  push {fp, ip, lr, pc}
      => code: cfa = sp+16, ra = [cfa-8], fp = [cfa-16]
      links => inherited, ra in lr, cfa = sp+16
      e24cb004  sub fp, ip, #4
      e12fff33  blx r3
      return => code: cfa = sp+16, ra = [cfa-8], fp = [cfa-16]
      links return => own record, cfa = sp+16, cfa = fp+4
      e89da800  ldm sp, {fp, sp, pc}
    .end
      // With no entry in sight, the epilogue shows where the caller's SP is kept.
      => code: cfa = [fp-8], ra = [fp-4], fp = [fp-12]
      e24bd00c  sub sp, fp, #12
      => code: cfa = [sp+4], ra = [sp+8], fp = [sp]
      e89da800  ldm sp, {fp, sp, pc}
  )");
}

TEST(ArmRules, GccFramePointerIsNoRecordThatTheKernelFollows) {
  ExpectRules("armv7", R"(
    .function f
      e92d4800  push {fp, lr}
      e28db004  add fp, sp, #4
      e12fff33  blx r3
      links return => other use, cfa = sp+8
      e8bd8800  pop {fp, pc}
  )");
}

TEST(ArmRules, CallFromBeforeBlx) {
  ExpectRules("armv7", R"(
    .function f
      e92d4010  push {r4, lr}
      e1a0e00f  mov lr, pc
      e12fff13  bx r3
      return => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      e8bd8010  pop {r4, pc}
  )");
}

TEST(ArmRules, ReturnAddressTellsTheState) {
  const TestProgram program("armv7", R"(
    .thumb
    .function f
      b510  push {r4, lr}
      4798  blx r3
    after:
      bd10  pop {r4, pc}
  )");
  EXPECT_EQ(program.Ask("after", "return"), "code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]");
  EXPECT_EQ(program.Ask("after-1", "return"), "follows no call");
}

TEST(ArmRules, StatesAndLiteralsSideBySide) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function in_thumb
      b510      push {r4, lr}
      4c02      ldr r4, pool
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      4798      blx r3
      1900      adds r0, r0, r4
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      bd10      pop {r4, pc}
      bf00      nop
    pool:
      00001234  .word 0x1234
    .arm
    .function in_arm
      => code: cfa = sp, ra = lr
      e92d4070  push {r4, r5, r6, lr}
      => code: cfa = sp+16, ra = [cfa-4], r4 = [cfa-16], r5 = [cfa-12], r6 = [cfa-8]
      e3a00000  mov r0, #0
      e8bd8070  pop {r4, r5, r6, pc}
    .thumb
    .function thumb_again
      => code: cfa = sp, ra = lr
      b082      sub sp, #8
      9001      str r0, [sp, #4]
      => code: cfa = sp+8, ra = lr
      b002      add sp, #8
      4770      bx lr
  )");
}

// As ARM code, the first word is `pop {r4, fp, ip, pc}`.
TEST(ArmRules, BytesThatReadWellInBothStates) {
  const TestProgram program("armv7", R"(
    .thumb
    both:
      why => to-return, guessed-instruction-set
      9810       ldr r0, [sp, #64]
      e8bd 8010  pop.w {r4, pc}
      bf00       nop
  )");
  EXPECT_EQ(program.Ask("both"),
            "either cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]; "
            "or cfa = sp+16, ra = [cfa-4], r4 = [cfa-16], fp = [cfa-12]");
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function prologue_decides
      b510       push {r4, lr}
      e7ff       b body
    body:
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      9810       ldr r0, [sp, #64]
      e8bd 8010  pop.w {r4, pc}
      bf00       nop
  )");
}

TEST(ArmRules, TableGivesAnEntryButNotItsState) {
  ExpectRules("armv7", R"(
    .thumb
      .cfi_startproc
      b082  sub sp, #8
      => code: cfa = sp+8, ra = lr
    forever:
      9801  ldr r0, [sp, #4]
      e7fd  b forever
  )");
}

TEST(ArmRules, LiteralAfterACallIsNotRun) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      b510      push {r4, lr}
      4801      ldr r0, pool
      b911      cbnz r1, fine
      4798      blx r3
      return => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
    pool:
      b082b082  .word 0xb082b082  // Twice `sub sp, #8`, if it were code.
    fine:
      4790      blx r2
      return => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      bd10      pop {r4, pc}
  )");
}

TEST(ArmRules, LiteralThatLooksLikeAPushStartsNoFunction) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      b510      push {r4, lr}
      4801      ldr r0, pool
      2100      movs r1, #0
      e001      b forever
    pool:
      b5f02000  .word 0xb5f02000  // It ends in `push {r4-r7, lr}`, if it were code.
    forever:
      4798      blx r3
      return => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      e7fd      b forever
  )");
}

TEST(ArmRules, ConditionalReturn) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      b510  push {r4, lr}
      2800  cmp r0, #0
      bf08  it eq
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      bd10  popeq {r4, pc}
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      4798  blx r3
      return => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      bd10  pop {r4, pc}
  )");
}

// A sample does not tell whether the first instruction was skipped.
TEST(ArmRules, ConditionalEpilogueMayBeHalfDone) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function in_thumb
      b500      push {lr}
      b083      sub sp, #12
      2800      cmp r0, #0
      bf04      itt eq
      => code: cfa = sp+16, ra = [cfa-4]
      b003      addeq sp, #12
      => either cfa = sp+4, ra = [cfa-4]; or cfa = sp+16, ra = [cfa-4]
      bd00      popeq {pc}
      => code: cfa = sp+16, ra = [cfa-4]
      b003      add sp, #12
      bd00      pop {pc}
    .arm
    .function in_arm
      e52de004  push {lr}
      e24dd00c  sub sp, sp, #12
      e3500000  cmp r0, #0
      028dd00c  addeq sp, sp, #12
      => either cfa = sp+4, ra = [cfa-4]; or cfa = sp+16, ra = [cfa-4]
      049df004  popeq {pc}
      => code: cfa = sp+16, ra = [cfa-4]
      e28dd00c  add sp, sp, #12
      e49df004  pop {pc}
  )");
}

// No case returns, so only the way through the table leads to them.
TEST(ArmRules, TableBranch) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      b510       push {r4, lr}
    again:
      2801       cmp r0, #1
      d8fd       bhi again
      e8df f000  tbb [pc, r0]
    table:
      01 05      .byte (first - table) / 2, (second - table) / 2
    first:
      b082       sub sp, #8
      4798       blx r3
      return => code: cfa = sp+16, ra = [cfa-4], r4 = [cfa-8]
      b002       add sp, #8
      e7f6       b again
    second:
      4790       blx r2
      return => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      links return => inherited, cfa = sp+8
      e7f4       b again
  )");
}

TEST(ArmRules, ThumbTableOfWords) {
  ExpectRules("armv7", R"(
    .thumb
    .function f
      b510       push {r4, lr}
      a302       adr r3, table
      f853 2020  ldr r2, [r3, r0, lsl #2]
      4413       add r3, r2
      4718       bx r3
    table:
      00000011   .word first - table + 1
      00000011   .word first - table + 1
      00000011   .word first - table + 1
      00000013   .word second - table + 1
    first:
      bd10       pop {r4, pc}
    second:
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      links => inherited, ra in lr, cfa = sp+8
      e7fe       b second
  )");
}

TEST(ArmRules, ArmTableOfBranches) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .function f
      e92d4010  push {r4, lr}
      e3500001  cmp r0, #1
      908ff100  addls pc, pc, r0, lsl #2
      ea000001  b out
      ea000000  b out
      ea000000  b second
    out:
      e8bd8010  pop {r4, pc}
    second:
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      links => inherited, ra in lr, cfa = sp+8
      eafffffe  b second
  )");
}

TEST(ArmRules, LrIsInDoubtWhereASwitchWasNotFollowed) {
  ExpectRules("armv7", R"(
    .function f
      links => inherited, ra in lr, cfa = sp+0
      e92d4010  push {r4, lr}
      e3500000  cmp r0, #0
      0a000001  beq out
      e791f100  ldr pc, [r1, r0, lsl #2]
      e12fff33  blx r3
    out:
      links => inherited, cfa = sp+8
      e8bd8010  pop {r4, pc}
  )");
}

TEST(ArmRules, TailCalls) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function direct
      b510       push {r4, lr}
      4798       blx r3
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      e8bd 4010  pop {r4, lr}
      => code: cfa = sp, ra = lr
      f000 b800  b.w indirect
    .function indirect
      b510       push {r4, lr}
      4798       blx r3
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      e8bd 4010  pop {r4, lr}
      => code: cfa = sp, ra = lr
      4700       bx r0
  )");
}

TEST(ArmRules, Veneers) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function long_branch
      => code: cfa = sp, ra = lr
      f241 2c35  movw ip, #0x1235
      f2c0 2c00  movt ip, #0x200
      44fc       add ip, pc
      => code: cfa = sp, ra = lr
      4760       bx ip
    .function to_arm
      => code: cfa = sp, ra = lr
      4778       bx pc
      bf00       nop
    .arm
    .function in_arm
      => code: cfa = sp, ra = lr
      e3a00000   mov r0, #0
      e12fff1e   bx lr
  )");
}

TEST(ArmRules, LazyPlt) {
  ExpectRules("armv7", R"(
    .plt
      => code: cfa = sp, ra = lr
      e52de004  push {lr}
      => code: cfa = sp+4, ra = [cfa-4]
      e59fe004  ldr lr, offset
      e08fe00e  add lr, pc, lr
      => code: cfa = sp+4, ra = [cfa-4]
      e5bef008  ldr pc, [lr, #8]!
    offset:
      000027f0  .word 0x27f0
    .thumb
      => code: cfa = sp, ra = lr
      4778      bx pc
      bf00      nop
    .arm
      => code: cfa = sp, ra = lr
      e28fc000  add ip, pc, #0
      e28cca02  add ip, ip, #0x2000
      => code: cfa = sp, ra = lr
      e5bcf7ec  ldr pc, [ip, #0x7ec]!
  )");
}

TEST(ArmRules, ProgramEntryEndsInACallToAbort) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .entry
    .function _start
      => no caller
      f04f 0b00  mov.w fp, #0
      bc02       pop {r1}
      f000 f802  bl next
      return => no caller
      f000 f800  bl next
    .function next
      => code: cfa = sp, ra = lr
      4770       bx lr
  )");
}

TEST(ArmRules, NewThreadHasNoCaller) {
  const TestProgram program("armv7", R"(
    .thumb
      2778       movs r7, #120
      df00       svc #0
    shared:
      2800       cmp r0, #0
      d001       beq child
      bc90       pop {r4, r7}
      4770       bx lr
    child:
      9801       ldr r0, [sp, #4]
      f85d cb08  ldr ip, [sp], #8
      47e0       blx ip
      return => no caller
      2701       movs r7, #1
      df00       svc #0
      de00       udf #0
  )");
  EXPECT_EQ(program.Walk({.pc = "shared", .registers = "r0=0", .stack = "0", .why = "new-thread"}),
            "shared; outermost");
  EXPECT_EQ(program.Walk({.pc = "shared", .stack = "0"}), "shared; ambiguous-code");
}

// The runtime unwinds the registers in place, so what it has saved is soon no longer the caller's.
TEST(ArmRules, ThrowSavesEveryRegister) {
  const TestProgram program("armv7", R"(
    .function raise
      e1a0c00d  mov ip, sp
      e92d5000  push {ip, lr}
      e92d0fff  push {r0-r11}
      e12fff33  blx r3
    in_raise:
      why return => from-entry, lent-registers
      e28dd034  add sp, sp, #52
      e49df004  pop {pc}
    .function other
      e92d0fff  push {r0-r11}
      e52de004  push {lr}
      e12fff33  blx r3
    in_other:
      e49de004  pop {lr}
      e28dd030  add sp, sp, #48
      e12fff1e  bx lr
  )");
  EXPECT_TRUE(program.Ask("in_raise", "return").starts_with("code, overwritten: cfa = sp+56,"));
  EXPECT_TRUE(program.Ask("in_other", "return").starts_with("code: cfa = sp+52,"));
}

// The context holds r0 to r15, after 8 words, or after siginfo and 8 words.
TEST(ArmRules, SignalTrampolines) {
  const TestProgram program("armv7", R"(
    .function plain
      e3a07077   mov r7, #119
      ef000000   svc #0
    .thumb
    .function rt
      f04f 07ad  mov.w r7, #173
      df00       svc #0
    .function leaf
      4770       bx lr
    .entry
      f7ff fffd  bl leaf
    in_start:
      de00       udf #0
  )");
  const std::string context = " 0*8 0*13 sp+1024 in_start leaf-1";
  EXPECT_EQ(program.Walk({.pc = "plain", .stack = context}),
            "plain, signal at leaf, code in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "leaf", .registers = "lr=rt", .stack = "0*32" + context}),
            "leaf, code at rt, signal at leaf, code in_start; outermost");
}

// A recording has no bytes of that page, and the kernel puts its trampolines anywhere in it.
TEST(ArmRules, InTheSignalPageAFrameTellsItsOwnKind) {
  const TestProgram program("armv7", R"(
    .map page [sigpage]
    .entry
      ebffffff  bl leaf
    .function leaf
      e12fff1e  bx lr
  )");
  const std::string context = " 0*7 0*13 sp+1024 0 leaf";
  EXPECT_EQ(program.Walk({.pc = "page+16", .stack = "1522778970" + context}),
            "page+16, signal at leaf; unmapped");
  EXPECT_EQ(program.Walk({.pc = "page+16", .stack = "23 0*32" + context}),
            "page+16, signal at leaf; unmapped");
}

TEST(ArmRules, RoundedSpIsFoundWhereItWasStored) {
  ExpectRules("armv7", R"(
    .function f
      e52de004  push {lr}
      e1a0200d  mov r2, sp
      e24dd008  sub sp, sp, #8
      e3cdd007  bic sp, sp, #7
      e58d2000  str r2, [sp]
      e12fff31  blx r1
      return => code: cfa = [sp]+4, ra = [cfa-4]
      e7f000f0  udf
  )");
}

// A JIT's callee has popped the word that was pushed for it.
TEST(ArmRules, RecordOfTheAapcsIsSurerThanSp) {
  const TestProgram program("armv7", R"(
    .entry
      eb000001  bl f
    in_start:
      e7f000f0  udf
      e7f000f0  udf
    .function f
      e92d4800  push {fp, lr}
      e1a0b00d  mov fp, sp
      e52d0004  push {r0}
      e12fff31  blx r1
    after_pop:
      e1a0d00b  mov sp, fp
      e8bd8800  pop {fp, pc}
  )");
  EXPECT_EQ(
      program.Walk({.pc = "after_pop", .registers = "fp=sp", .stack = "0 in_start after_pop"}),
      "after_pop, code in_start; outermost");
}

TEST(ArmRules, StrippedLongjmpHasLoadedLr) {
  ExpectRules("armv7", R"(
    .thumb
      e8bc 4004  ldmia.w ip!, {r2, lr}
      4695       mov sp, r2
      2001       movs r0, #1
      why => to-return, guessed-instruction-set, resumes-context
      4770       bx lr
      e8bd 4004  ldmia.w sp!, {r2, lr}
      4695       mov sp, r2
      2001       movs r0, #1
      why => to-return
      4770       bx lr
  )");
}

}  // namespace
}  // namespace truestack
