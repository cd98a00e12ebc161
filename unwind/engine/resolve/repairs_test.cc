// Where the code overrules a table, and the like cases where it must not.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

// In each case, `methods=cfi` shows what the table itself says.

TEST(Repairs, EpilogueThatTheTableLeavesOut) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      53           push %rbx
      48 83 ec 10  sub $16, %rsp
      .cfi_def_cfa_offset 32
      .cfi_offset bx, -16
      ff d0        call *%rax
      => cfi: cfa = sp+32, ra = [cfa-8], bx = [cfa-16]
      why => table
      48 83 c4 10  add $16, %rsp
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      why => to-return, lagging-table
      5b           pop %rbx
      methods=cfi => cfi: cfa = sp+32, ra = [cfa-8], bx = [cfa-16]
      => code: cfa = sp+8, ra = [cfa-8]
      c3           ret
  )");
}

TEST(Repairs, TableBasedOnAFramePointerThatIsRestored) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      55        push %rbp
      48 89 e5  mov %rsp, %rbp
      .cfi_def_cfa bp, 16
      .cfi_offset bp, -16
      ff d0     call *%rax
      => cfi: cfa = bp+16, ra = [cfa-8], bp = [cfa-16]
      5d        pop %rbp
      => code: cfa = sp+8, ra = [cfa-8]
      c3        ret
  )");
  ExpectRules("aarch64", R"(
      .cfi_startproc
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      910003fd  mov x29, sp
      .cfi_def_cfa x29, 16
      .cfi_offset x29, -16
      .cfi_offset lr, -8
      => cfi: cfa = x29+16, ra = [cfa-8], x29 = [cfa-16]
      a9407bfd  ldp x29, x30, [sp]
      // The slot is still in the frame, but the register no longer points at it.
      => code: cfa = sp+16, ra = [cfa-8]
      910043ff  add sp, sp, #16
      d65f03c0  ret
  )");
}

TEST(Repairs, PrologueThatTheTableDescribesLate) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      => cfi: cfa = sp+8, ra = [cfa-8]
      85 ff        test %edi, %edi
      74 07        je frameless
      53           push %rbx
      methods=cfi => cfi: cfa = sp+8, ra = [cfa-8]
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      why => prologue, late-frame
      48 83 ec 10  sub $16, %rsp
      .cfi_def_cfa_offset 32
      => cfi: cfa = sp+32, ra = [cfa-8]
      0f 0b        ud2
      .cfi_def_cfa_offset 8
    frameless:
      => cfi: cfa = sp+8, ra = [cfa-8]
      31 c0        xor %eax, %eax
      c3           ret
  )");
  ExpectRules("aarch64", R"(
      .cfi_startproc
      => cfi: cfa = sp, ra = lr
      d10083ff  sub sp, sp, #32
      => code: cfa = sp+32, ra = lr
      why => prologue, lagging-table
      f9000bfe  str x30, [sp, #16]
      .cfi_def_cfa_offset 32
      .cfi_offset lr, -16
      => cfi: cfa = sp+32, ra = [cfa-16]
      d4200000  brk #0
  )");
}

TEST(Repairs, TableThatSaysNothingIsCheckedPastCalls) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      53     push %rbx
      ff d0  call *%rax
      return => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      ff d0  call *%rax
      return => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      why return => from-entry, late-frame
      5b     pop %rbx
      c3     ret
      // One that says anything waits for a walk to go astray.
      .cfi_startproc
      53     push %rbx
      ff d0  call *%rax
      ff d0  call *%rax
      return => cfi: cfa = sp+8, ra = [cfa-8]
      .cfi_def_cfa_offset 16
      5b     pop %rbx
      c3     ret
  )");
}

TEST(Repairs, TableThatIgnoresTheFramePointer) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      55        push %rbp
      48 89 e5  mov %rsp, %rbp
      48 29 fc  sub %rdi, %rsp
      => code: cfa = bp+16, ra = [cfa-8], bp = [cfa-16]
      ff d0     call *%rax
      c9        leave
      c3        ret
  )");
}

TEST(Repairs, RegistersThatTheTableOmitsAreAdded) {
  ExpectRules("aarch64", R"(
      .cfi_startproc
      a9bf7bf3  stp x19, x30, [sp, #-16]!
      .cfi_def_cfa_offset 16
      methods=cfi => cfi: cfa = sp+16, ra = lr
      => cfi: cfa = sp+16, ra = [cfa-8], x19 = [cfa-16]
      why => table, unlisted-saves
      d4200000  brk #0
  )");
}

TEST(Repairs, ReturnAddressInTheWrongSlot) {
  ExpectRules("aarch64", R"(
      .cfi_startproc
      f81f0ffe  str x30, [sp, #-16]!
      .cfi_def_cfa_offset 16
      .cfi_offset lr, -8
      => code: cfa = sp+16, ra = [cfa-16]
      d503201f  nop
      .cfi_offset lr, -16
      => cfi: cfa = sp+16, ra = [cfa-16]
      f84107fe  ldr x30, [sp], #16
      .cfi_def_cfa_offset 0
      // A slot that SP has passed means the register.
      => cfi: cfa = sp, ra = [cfa-16]
      d65f03c0  ret
  )");
}

TEST(Repairs, CallOverwritesLrWhateverTheTableSays) {
  ExpectRules("aarch64", R"(
      .cfi_startproc
      f81f0ffe  str x30, [sp, #-16]!
      .cfi_def_cfa_offset 16
      d63f0000  blr x0
      methods=cfi return => cfi: cfa = sp+16, ra = lr
      return => code: cfa = sp+16, ra = [cfa-16]
      why return => from-entry, lr-after-call
      .cfi_offset lr, -16
      d63f0000  blr x0
      return => cfi: cfa = sp+16, ra = [cfa-16]
      why return => table
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
  )");
}

TEST(Repairs, TailCallAfterAnEpilogueThatTheTableLeavesOut) {
  ExpectRules("aarch64", R"(
      .cfi_startproc
      f81f0ffe  str x30, [sp, #-16]!
      .cfi_def_cfa_offset 16
      .cfi_offset lr, -16
      d63f0000  blr x0
      // A switch.
      => cfi: cfa = sp+16, ra = [cfa-16]
      d61f0000  br x0
      f84107fe  ldr x30, [sp], #16
      => code: cfa = sp, ra = lr
      why => tail-call, lagging-table
      d61f0000  br x0
  )");
}

// Where clone's table says so for the child, the parent may be sampled under it too.
TEST(Repairs, LongEpilogueOfPowersLazyBinder) {
  ExpectRules("ppc64le", R"(
      .cfi_startproc
      7c0802a6  mflr r0
      f8010010  std r0, 16(r1)
      f821ff91  stdu r1, -112(r1)
      .cfi_def_cfa_offset 112
      .cfi_offset link, 16
      4e800421  bctrl
      38210070  addi r1, r1, 112
      => code: cfa = r1, ra = [cfa+16]
      e8010010  ld r0, 16(r1)
      => code: cfa = r1, ra = r0
      e941fff0  ld r10, -16(r1)
      7c0803a6  mtlr r0
      e921ffe8  ld r9, -24(r1)
      e901ffe0  ld r8, -32(r1)
      7d8903a6  mtctr r12
      methods=cfi => cfi: cfa = r1+112, ra = [cfa+16]
      => code: cfa = r1, ra = link
      4e800420  bctr
  )");
}

TEST(Repairs, SwitchAfterLrIsRestoredIsNoTailCall) {
  ExpectRules("ppc64le", R"(
      .cfi_startproc
      .cfi_def_cfa_offset 144
      .cfi_offset link, 16
      4e800421  bctrl
      e80100a0  ld r0, 160(r1)
      => cfi: cfa = r1+144, ra = [cfa+16]
      7c0803a6  mtlr r0
      4e800420  bctr
  )");
}

TEST(Repairs, TableThatSavesLrBeforeTheCodeDoes) {
  ExpectRules("ppc64le", R"(
      .cfi_startproc
      7c0802a6  mflr r0
      .cfi_def_cfa_offset 64
      .cfi_offset link, 16
      f821ffc1  stdu r1, -64(r1)
      => code: cfa = r1+64, ra = link
      f8010050  std r0, 80(r1)
      => cfi: cfa = r1+64, ra = [cfa+16]
      4e800421  bctrl
  )");
}

TEST(Repairs, FirstFunctionThatLeavesByAJumpHasNoCaller) {
  ExpectRules("aarch64", R"(
    .function finish
      .cfi_startproc
      d65f03c0  ret
    .function start
      .cfi_startproc
      .cfi_undefined lr
      d63f0280  blr x20
      => no caller
      aa1303e0  mov x0, x19
      17fffffd  b .-12
  )");
}

TEST(Repairs, FalseClaimThatThereIsNoCaller) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      .cfi_undefined ip
      methods=cfi => no caller
      => code: cfa = sp+8, ra = [cfa-8]
      links => inherited, cfa = sp+8
      c3     ret
      => no caller
      ff d0  call *%rax
      f4     hlt
  )");
}

TEST(Repairs, DamagedTable) {
  ExpectRules("x86_64", R"(
    .function f
      .cfi_startproc
      50     push %rax
      .cfi_restore_state
      methods=cfi => none (bad-table)
      => code: cfa = sp+16, ra = [cfa-8]
      ff d0  call *%rax
      return => none (bad-table)
      checked return => code: cfa = sp+16, ra = [cfa-8]
      58     pop %rax
      c3     ret
  )");
}

TEST(Repairs, LandingPadComesBeforeTheDirectivesOfTheEntry) {
  ExpectRules("aarch64", R"(
      .cfi_startproc
      methods=cfi => cfi: cfa = sp, ra = lr
      => cfi: cfa = sp+16, ra = lr
      why => table, landing-pad
      d503245f  bti c
      .cfi_def_cfa_offset 16
      d61f0000  br x0
      .cfi_startproc
      => cfi: cfa = sp, ra = lr
      why => table
      d10043ff  sub sp, sp, #16
      .cfi_def_cfa_offset 16
      d61f0000  br x0
  )");
}

// The PLT has pushed two words by the time it enters the lazy binder.
TEST(Repairs, CfaBelowTheReturnAddress) {
  ExpectRules("aarch64", R"(
      .cfi_startproc
      .cfi_offset lr, 8
      a9be53f3  stp x19, x20, [sp, #-32]!
      .cfi_def_cfa_offset 32
      .cfi_offset x19, -32
      d63f0000  blr x0
      methods=cfi return => cfi: cfa = sp+32, ra = [cfa+8], x19 = [cfa-32]
      return => cfi: cfa = sp+48, ra = [cfa-8], x19 = [cfa-48]
      why return => table, cfa-below-return-address
      d4200000  brk #0
  )");
}

// A stale word passes for a caller, whose frame record would then lead on as if all were well.
TEST(CheckedRules, ApcsRecordDoesNotHideAFalseStep) {
  const TestProgram program("armv7", R"(
    .entry
      e12fff30  blx r0
    in_start:
      e7f000f0  udf #0
    .function framed
      e1a0c00d  mov ip, sp
      e92dd800  push {fp, ip, lr, pc}
      e24cb004  sub fp, ip, #4
      e12fff30  blx r0
    in_framed:
      e89da800  ldm sp, {fp, sp, pc}
    .function leaf
      e12fff1e  bx lr
  )");
  EXPECT_EQ(program.Walk({.pc = "leaf",
                          .registers = "lr=in_framed fp=sp+28",
                          .stack = "0 0 0 0 0 sp+32 in_start 0"}),
            "leaf, code in_framed; unmapped");
}

// Only the first function has an entry, which seems to cover the rest.
TEST(Repairs, ExidxEntryThatRunsOnIntoOtherCode) {
  ExpectRulesEvenIfStripped("armv7", R"(
    .thumb
    .function f
      .exidx 80a8b0b0
      b510  push {r4, lr}
      4798  blx r3
      return => exidx: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      why return => table-at-calls
      bd10  pop {r4, pc}
    .function next
      b500  push {lr}
      b083  sub sp, #12
      4798  blx r3
      methods=exidx return => exidx: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      return => code: cfa = sp+16, ra = [cfa-4]
      b003  add sp, #12
      bd00  pop {pc}
    .end
      4798  blx r3
      return => code: cfa = sp+4, ra = [cfa-4]
      why return => to-return, entry-without-end
      bd00  pop {pc}
  )");
}

TEST(Repairs, TableCannotKnowHowAConditionWent) {
  ExpectRules("armv7", R"(
    .function f
      .cfi_startproc
      e52de004  push {lr}
      e24dd00c  sub sp, sp, #12
      .cfi_def_cfa_offset 16
      .cfi_offset lr, -4
      e12fff33  blx r3
      => cfi: cfa = sp+16, ra = [cfa-4]
      028dd00c  addeq sp, sp, #12
      => either cfa = sp+4, ra = [cfa-4]; or cfa = sp+16, ra = [cfa-4]
      why => to-return, conditional-epilogue, lagging-table
      049df004  popeq {pc}
      e28dd00c  add sp, sp, #12
      e49df004  pop {pc}
  )");
}

// 0x0f defines the CFA as [sp+8].
TEST(Repairs, TheComparedRegisterTellsHowAConditionWent) {
  const TestProgram program("armv7", R"(
    .entry
      e12fff30  blx r0
    first:
      e12fff30  blx r0
    second:
      e7f000f0  udf #0
    .function f
      e92d4800  push {fp, lr}
      e24dd008  sub sp, sp, #8
      e3500000  cmp r0, #0
      028dd008  addeq sp, sp, #8
    half_done:
      08bd8800  popeq {fp, pc}
      e7f000f0  udf #0
  )");
  const auto walk = [&](const char* registers) {
    return program.Walk({.pc = "half_done", .registers = registers, .stack = "0 first 0 second"});
  };
  EXPECT_EQ(walk("r0=0"), "half_done, code first; outermost");
  EXPECT_EQ(walk("r0=1"), "half_done, code second; outermost");
  EXPECT_EQ(walk(""), "half_done; ambiguous-code");
}

TEST(Repairs, ExpressionsAreNotCompared) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      .cfi_escape 0x0f, 3, 0x77, 8, 0x06
      => cfi: cfa = [sp+8], ra = [cfa-8]
      checked => cfi: cfa = [sp+8], ra = [cfa-8]
      5b  pop %rbx
      c3  ret
  )");
  ExpectRules("armv7", R"(
    .function apcs
      .cfi_startproc
      e1a0c00d  mov ip, sp
      e92dd800  push {fp, ip, lr, pc}
      e24cb004  sub fp, ip, #4
      .cfi_def_cfa fp, 4
      .cfi_offset fp, -16
      .cfi_offset lr, -8
      e12fff33  blx r3
      => cfi: cfa = fp+4, ra = [cfa-8], fp = [cfa-16]
      e89da800  ldm sp, {fp, sp, pc}
  )");
}

TEST(CheckedRules, MidFunctionOnX86WaitsForTheSecondAttempt) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      48 83 ec 18  sub $24, %rsp
      .cfi_def_cfa_offset 16
      => cfi: cfa = sp+16, ra = [cfa-8]
      checked => code: cfa = sp+32, ra = [cfa-8]
      why checked => from-entry, whole-function
      ff d0        call *%rax
      // At a call the code is no surer than the table.
      checked return => either cfa = sp+16, ra = [cfa-8]; or cfa = sp+32, ra = [cfa-8]
      why checked return => table, from-entry, whole-function
      .cfi_def_cfa_offset 32
      ff d0        call *%rax
      checked return => cfi: cfa = sp+32, ra = [cfa-8]
      why checked return => table
      48 83 c4 18  add $24, %rsp
      c3           ret
  )");
}

TEST(CheckedRules, RulesOnDifferentRegistersAreBothKept) {
  ExpectRules("aarch64", R"(
      .cfi_startproc
      f81f0ffe  str x30, [sp, #-16]!
      910003e9  mov x9, sp
      .cfi_def_cfa x9, 16
      .cfi_offset lr, -16
      => cfi: cfa = x9+16, ra = [cfa-16]
      checked => either cfa = x9+16, ra = [cfa-16]; or cfa = sp+16, ra = [cfa-16]
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
  )");
}

TEST(OneRow, DoesNotHoldInThePrologueThatMakesItsFrame) {
  ExpectRules("x86_64", R"(
    .cfi_startproc
    .cfi_def_cfa_offset 32
    .cfi_offset bx, -16
      => cfi: cfa = sp+32, ra = [cfa-8], bx = [cfa-16]
      ff e0        jmp *%rax
      why => one-row
      53           push %rbx
      => none (ambiguous-code)
      48 83 ec 10  sub $16, %rsp
      => cfi: cfa = sp+32, ra = [cfa-8], bx = [cfa-16]
      ff e0        jmp *%rax
  )");
}

TEST(OneRow, DoesNotHoldOnceSomethingElseIsPushed) {
  ExpectRules("x86_64", R"(
    .cfi_startproc
    .cfi_def_cfa_offset 32
    .cfi_offset bx, -16
      ff e0        jmp *%rax
      48 83 ec 40  sub $64, %rsp
      => none (ambiguous-code)
      ff d0        call *%rax
      why return => one-row
      48 89 cc     mov %rcx, %rsp
      => cfi: cfa = sp+32, ra = [cfa-8], bx = [cfa-16]
      ff e0        jmp *%rax
  )");
}

}  // namespace
}  // namespace truestack
