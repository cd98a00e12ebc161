// Which source gives the rule, where several could.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(Sources, TableComesBeforeCode) {
  ExpectRules("x86_64", R"(
    .function f
      .cfi_startproc
      50     push %rax
      .cfi_def_cfa_offset 16
      => cfi: cfa = sp+16, ra = [cfa-8]
      why => table
      checked => cfi: cfa = sp+16, ra = [cfa-8]
      no-decoder => cfi: cfa = sp+16, ra = [cfa-8]
      methods=code => code: cfa = sp+16, ra = [cfa-8]
      methods=fp => none (no-rule)
      ff d0  call *%rax
      // The call ends the table, and its return address is the next function.
      return => cfi: cfa = sp+16, ra = [cfa-8]
    .function no_table
      => code: cfa = sp+8, ra = [cfa-8]
      why => from-entry
      methods=cfi => none (no-rule)
      no-decoder => none (no-rule)
      c3     ret
  )");
}

TEST(Sources, OnlyADecoderTellsThatNoCallComesBefore) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      90  nop
      return => follows no call
      no-decoder return => cfi: cfa = sp+8, ra = [cfa-8]
      c3  ret
  )");
}

TEST(Sources, ProgramEntryHasNoCallerWhateverItsTableSays) {
  ExpectRules("x86_64", R"(
    .entry
      .cfi_startproc
      => no caller
      ff d0     call *%rax
      return => no caller
      why return => program-entry
      methods=cfi return => no caller
      41 ff e4  jmp *%r12
  )");
}

TEST(Sources, EntryOfALibraryIsAnOrdinaryFunction) {
  ExpectRules("x86_64", R"(
    .entry
      50     push %rax
      ff d0  call *%rax
      return => code: cfa = sp+16, ra = [cfa-8]
      58     pop %rax
      c3     ret
  )");
  ExpectRules("x86_64", R"(
    .entry
    .function calls_nothing
      => code: cfa = sp+8, ra = [cfa-8]
      ff e0  jmp *%rax
  )");
}

TEST(Sources, TableOfTheEntryDoesNotCoverAHelperAfterIt) {
  ExpectRules("i686", R"(
    .entry
      .cfi_startproc
      .cfi_undefined ip
      e8 01 00 00 00  call helper
      => no caller
      f4              hlt
    helper:
      => code: cfa = sp+4, ra = [cfa-4]
      why => to-return, past-program-entry
      no-decoder => no caller
      methods=fp => none (no-rule)
      8b 04 24        mov (%esp), %eax
      c3              ret
  )");
}

TEST(Sources, TableEndsAThreadEvenWhereItIsOnlyEvidence) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      .cfi_undefined ip
      => no caller
      ff d0  call *%rax
      return => no caller
      why return => table
      methods=code return => no caller
      methods=fp return => no caller
      checked return => no caller
      links return => no caller
      f4     hlt
  )");
}

TEST(Sources, TrampolineIsKnownByItsTableOrElseByItsCode) {
  const TestProgram program("aarch64", R"(
      .cfi_startproc signal
      .cfi_offset x29, 0
      .cfi_offset lr, 8
      d503201f  nop
      return => cfi, interrupted: cfa = sp, ra = [cfa+8], x29 = [cfa]
      why return => table
      checked return => cfi, interrupted: cfa = sp, ra = [cfa+8], x29 = [cfa]
      d2801168  mov x8, #139
      d4000001  svc #0
      .cfi_startproc signal
      d503201f  nop
    silent_table:
      methods=cfi+code return => none (no-rule)
      d2801168  mov x8, #139
      d4000001  svc #0
    .end
    no_table:
      why return => trampoline
      links return => unknown
      d2801168  mov x8, #139
      d4000001  svc #0
      // Another system call.
      return => follows no call
      d2801188  mov x8, #140
      d4000001  svc #0
  )");
  for (const char* label : {"silent_table", "no_table"}) {
    const std::string answer = program.Ask(label, "return");
    EXPECT_TRUE(answer.starts_with("signal, interrupted: cfa = sp+312, ra = [cfa+256],")) << answer;
  }
}

TEST(Sources, SignalFrameOfATableNeedsNoCallBeforeIt) {
  ExpectRules("x86_64", R"(
      .cfi_startproc signal
      .cfi_offset sp, 0
      90     nop
      return => cfi, interrupted: cfa = sp+8, ra = [cfa-8], sp = [cfa]
      0f 05  syscall
  )");
}

// a8 pops r4 and LR, and b0 ends the entry.
TEST(Sources, ExidxHoldsOnlyAtCalls) {
  ExpectRules("armv7", R"(
    .thumb
    .function f
      .exidx 80a8b0b0
      => code: cfa = sp, ra = lr
      methods=exidx => none (no-rule)
      no-decoder => exidx: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      b510  push {r4, lr}
      4798  blx r3
      return => exidx: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      why return => table-at-calls
      methods=code return => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      bd10  pop {r4, pc}
    .function cannot_unwind
      .exidx 00000001
      b510  push {r4, lr}
      4798  blx r3
      return => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      bd10  pop {r4, pc}
    .function has_both
      .exidx 80a8b0b0
      .cfi_startproc
      b510  push {r4, lr}
      .cfi_def_cfa_offset 8
      .cfi_offset r4, -8
      .cfi_offset lr, -4
      4798  blx r3
      return => cfi: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      bd10  pop {r4, pc}
  )");
}

TEST(CodeAlone, HandlersOfAnInterpreterHaveTheFrameOfItsDispatch) {
  ExpectRules("x86_64", R"(
      53           push %rbx
      ff e0        jmp *%rax
      // A function with no frame that ends in a tail call looks the same.
      => either cfa = sp+16, ra = [cfa-8], bx = [cfa-16]; or cfa = sp+8, ra = [cfa-8]
      why => dispatched-code
      48 ff c7     inc %rdi
      ff e0        jmp *%rax
      57           push %rdi
      56           push %rsi
      ff d1        call *%rcx
      return => code: cfa = sp+32, ra = [cfa-8], bx = [cfa-16]
      48 83 c4 10  add $16, %rsp
      ff e0        jmp *%rax
  )");
  ExpectRules("aarch64", R"(
      f81f0ffe  str x30, [sp, #-16]!
      d61f0000  br x0
      => either cfa = sp+16, ra = [cfa-16]; or cfa = sp, ra = lr
      91000421  add x1, x1, #1
      d61f0000  br x0
      d63f0040  blr x2
      return => code: cfa = sp+16, ra = [cfa-16]
      // No function calls before it has saved LR.
      => code: cfa = sp+16, ra = [cfa-16]
      d61f0000  br x0
      // And no handler returns by LR.
      => code: cfa = sp, ra = lr
      why => to-return
      d65f03c0  ret
  )");
  ExpectRules("armv7", R"(
    .thumb
      b510  push {r4, lr}
      6803  ldr r3, [r0]
      4718  bx r3
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      6843  ldr r3, [r0, #4]
      4718  bx r3
      // Only a veneer jumps through ip.
      => either cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]; or cfa = sp, ra = lr
      468c  mov ip, r1
      4760  bx ip
  )");
}

TEST(CodeAlone, OnArmAHandlersOwnReturnMustAgreeWithTheDispatch) {
  ExpectRules("armv7", R"(
    .thumb
      b500  push {lr}
      6803  ldr r3, [r0]
      4718  bx r3
      => code: cfa = sp+4, ra = [cfa-4]
      4798  blx r3
      bd00  pop {pc}
      => either cfa = sp+12, ra = [cfa-4]; or cfa = sp+4, ra = [cfa-4]
      4798  blx r3
      b002  add sp, #8
      bd00  pop {pc}
  )");
}

TEST(CodeAlone, WrapperHasNoFrameIfNoFunctionEnclosesIt) {
  ExpectRules("x86_64", R"(
      // Nothing shows that this is not the middle of a function.
      => none (no-rule)
      why => nothing
      48 8b 07  mov (%rdi), %rax
      ff e0     jmp *%rax
    .function f
      c3        ret
    .end
      => code: cfa = sp+8, ra = [cfa-8]
      why => veneer
      48 8b 07  mov (%rdi), %rax
      ff e0     jmp *%rax
  )");
  ExpectRules("aarch64", R"(
    .function f
      d65f03c0  ret
    .end
      => code: cfa = sp, ra = lr
      d61f0020  br x1
      d63f0000  blr x0
      // The call has overwritten LR.
      => none (no-rule)
      d61f0020  br x1
  )");
}

TEST(CodeAlone, CodeThatIsAboutToPushLrHasNoFrameYet) {
  ExpectRules("armv7", R"(
    .thumb
      => code: cfa = sp, ra = lr
      why => guessed-instruction-set, before-prologue
      2000  movs r0, #0
      b510  push {r4, lr}
    forever:
      4798  blx r3
      e7fd  b forever
      => none (no-rule)
      2000  movs r0, #0
      e7fb  b forever
  )");
}

TEST(CodeAlone, ColdPartTakesTheRuleOfWhereItJumpsBack) {
  ExpectRules("x86_64", R"(
    cold:
      ff d0  call *%rax
      return => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      why return => to-landmark
      eb 01  jmp forever
    .function f
      53     push %rbx
    forever:
      74 f9  je cold
      eb fc  jmp forever
  )");
}

TEST(CodeAlone, ColdPartOfARealignedFrameHangsFromTheSameFramePointer) {
  ExpectRules("i686", R"(
    .function main
      8d 4c 24 04  lea 4(%esp), %ecx
      83 e4 f0     and $-16, %esp
      ff 71 fc     push -4(%ecx)
      55           push %ebp
      89 e5        mov %esp, %ebp
      51           push %ecx
    forever:
      ff d0        call *%eax
      eb fc        jmp forever
    .end
      ff d0        call *%eax
      return => code: cfa = [bp-4], ra = [cfa-4], bp = [bp]
      eb f8        jmp forever
      ff d0        call *%eax
      return => none (no-rule)
      89 c5        mov %eax, %ebp
      eb f2        jmp forever
  )");
}

TEST(CodeAlone, ComputedJumpAfterAnEpilogueIsATailCall) {
  ExpectRules("aarch64", R"(
      a8c17bfd  ldp x29, x30, [sp], #16
      => code: cfa = sp, ra = lr
      why => tail-call
      d61f0020  br x1
      f94007e1  ldr x1, [sp, #8]
      => none (no-rule)
      d61f0020  br x1
  )");
}

TEST(CodeAlone, LandingPadTakesTheExidxRuleOfItsLastCall) {
  ExpectRules("armv7", R"(
    .thumb
    .function resume
      de00       udf #0
    .function f
      .exidx 80a8b0b0
      b510       push {r4, lr}
      4798       blx r3
      bd10       pop {r4, pc}
      => code: cfa = sp+8, ra = [cfa-4], r4 = [cfa-8]
      4620       mov r0, r4
      f7ff fff9  bl resume
    .function no_entry
      .exidx 00000001
      b510       push {r4, lr}
      4798       blx r3
      bd10       pop {r4, pc}
      => none (no-rule)
      4620       mov r0, r4
      f7ff fff3  bl resume
  )");
}

TEST(CodeAlone, ThumbCallHasNoCallerOnlyIfASystemCallFollows) {
  ExpectRules("armv7", R"(
    .thumb
      4798  blx r3
      return => no caller
      why return => thread-exit
      df00  svc #0
      de00  udf #0
      4798  blx r3
      return => none (no-rule)
      de00  udf #0
  )");
}

TEST(Links, TableShowsWhatTheFramePointerHolds) {
  ExpectRules("x86_64", R"(
    .function has_record
      .cfi_startproc
      no-decoder links => inherited, cfa = sp+8
      55        push %rbp
      .cfi_def_cfa_offset 16
      .cfi_offset bp, -16
      // It is saved, and only the code knows whether it has changed since.
      no-decoder links => unknown, cfa = sp+16
      links => inherited, cfa = sp+16
      48 89 e5  mov %rsp, %rbp
      .cfi_def_cfa_register bp
      links => own record, cfa = fp+16
      why links => table
      5d        pop %rbp
      .cfi_def_cfa sp, 8
      // SP has passed the slot.
      no-decoder links => inherited, cfa = sp+8
      c3        ret
    .function has_base_pointer
      .cfi_startproc
      53        push %rbx
      55        push %rbp
      48 89 e5  mov %rsp, %rbp
      .cfi_def_cfa bp, 24
      .cfi_offset bp, -24
      links => other use, cfa = fp+24
      0f 0b     ud2
  )");
}

// 0x0f defines the CFA as [bp-4], and 0x10 puts bp at [bp] or at [bp+8].
TEST(Links, RealignedFrameHasARecordIfTheFramePointerPointsAtItsOwnSlot) {
  ExpectRules("i686", R"(
      .cfi_startproc
      .cfi_escape 0x0f, 3, 0x75, 0x7c, 0x06
      .cfi_escape 0x10, 5, 2, 0x75, 0
      => cfi: cfa = [bp-4], ra = [cfa-4], bp = [bp]
      links => own record
      why links => table, realigned-record
      40     inc %eax
      .cfi_escape 0x10, 5, 2, 0x75, 8
      links => unknown
      why links => table
      0f 0b  ud2
  )");
}

TEST(Links, WithALinkRegisterTheCodeDecidesAtASampledPc) {
  ExpectRules("aarch64", R"(
      .cfi_startproc
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      910003fd  mov x29, sp
      .cfi_def_cfa x29, 16
      .cfi_offset x29, -16
      .cfi_offset lr, -8
      links => own record, ra in lr, cfa = sp+16, cfa = fp+16
      why links => from-entry
      d63f0000  blr x0
      links return => own record, cfa = fp+16
      why links return => table
      a9407bfd  ldp x29, x30, [sp]
      no-decoder links => own record, cfa = fp+16
      links => inherited, ra in lr, cfa = sp+16
      910043ff  add sp, sp, #16
      d65f03c0  ret
  )");
}

TEST(Links, WithNoEntryTheyFollowFromTheRule) {
  ExpectRules("x86_64", R"(
      links => own record, cfa = fp+16
      c9     leave
      c3     ret
      links => unknown
      0f 0b  ud2
  )");
}

}  // namespace
}  // namespace truestack
