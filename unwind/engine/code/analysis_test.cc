// What the analysis of code makes of a few instructions, in ways that no architecture owns.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(FromTheEntry, PathsMustAgreeWhereTheyJoin) {
  ExpectRules("x86_64", R"(
    .function agrees
      53              push %rbx
      74 05           je same
      bb 01 00 00 00  mov $1, %ebx
    same:
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      eb fe           jmp same
    .function pushes_in_a_loop
      53              push %rbx
    again:
      50              push %rax
      => none (no-rule)
      eb fd           jmp again
  )");
}

TEST(FromTheEntry, TracksRegistersThroughMovesAndStores) {
  ExpectRules("x86_64", R"(
    .function f
      48 83 ec 18     sub $24, %rsp
      48 89 5c 24 08  mov %rbx, 8(%rsp)
      4c 89 e0        mov %r12, %rax
      45 31 e4        xor %r12d, %r12d
      45 31 ed        xor %r13d, %r13d
      => code: cfa = sp+32, ra = [cfa-8], bx = [cfa-24], r12 = ax, r13 = undefined
      ff d1           call *%rcx
      return => code: cfa = sp+32, ra = [cfa-8], bx = [cfa-24], r12 = undefined, r13 = undefined
      0f 0b           ud2
  )");
}

TEST(FromTheEntry, SlotThatIsOverwrittenHoldsNoRegister) {
  ExpectRules("x86_64", R"(
    .function f
      53                       push %rbx
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      48 c7 04 24 00 00 00 00  movq $0, (%rsp)
      => code: cfa = sp+16, ra = [cfa-8]
      0f 0b                    ud2
  )");
}

TEST(FromTheEntry, SlotBelowSpIsNotInASample) {
  ExpectRules("x86_64", R"(
    .function f
      48 89 5c 24 f8  mov %rbx, -8(%rsp)
      => code: cfa = sp+8, ra = [cfa-8]
      31 db           xor %ebx, %ebx
      => code: cfa = sp+8, ra = [cfa-8], bx = undefined
      48 8b 5c 24 f8  mov -8(%rsp), %rbx
      => code: cfa = sp+8, ra = [cfa-8]
      c3              ret
  )");
}

TEST(FromTheEntry, ReturnAddressMayBePoppedIntoARegister) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .function vfork
      5f     pop %rdi
      => code: cfa = sp, ra = di
      0f 05  syscall
      => code: cfa = sp, ra = di
      57     push %rdi
      c3     ret
  )");
}

// An import has popped a word, unseen. So what comes after it is counted from the return.
TEST(FromTheEntry, IsNotTrustedIfItsReturnsDoNotAddUp) {
  ExpectRules("i686", R"(
    .function f
      83 ec 08  sub $8, %esp
      50        push %eax
      ff d1     call *%ecx
      => code: cfa = sp+12, ra = [cfa-4]
      83 c4 08  add $8, %esp
      c3        ret
  )");
}

TEST(FromTheEntry, CaseOfATableTakesTheDepthThatItsPopsMatch) {
  ExpectRules("i686", R"(
    .function f
      53     push %ebx
      74 02  je deeper
      ff e0  jmp *%eax
    deeper:
      56     push %esi
      ff e1  jmp *%ecx
      => code: cfa = sp+12, ra = [cfa-4], bx = [cfa-8], si = [cfa-12]
      5e     pop %esi
      5b     pop %ebx
      c3     ret
      => code: cfa = sp+8, ra = [cfa-4], bx = [cfa-8]
      5b     pop %ebx
      c3     ret
  )");
}

TEST(FromTheEntry, LandingPadHasTheFrameOfACallThatTheTableAllows) {
  ExpectRules("aarch64", R"(
    .function f
      .cfi_startproc
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      .cfi_def_cfa_offset 16
      .cfi_offset x29, -16
      .cfi_offset lr, -8
      910003fd  mov x29, sp
      d63f0000  blr x0
      a8c17bfd  ldp x29, x30, [sp], #16
      d65f03c0  ret
      links => own record, cfa = sp+16, cfa = fp+16
      d4200000  brk #0
  )");
}

// They are entered with the frame of another function.
TEST(FromTheEntry, ColdPartsAndLabelsAreNoEntries) {
  ExpectRules("x86_64", R"(
    .function f
      53     push %rbx
      74 02  je f.cold
    back:
      5b     pop %rbx
      c3     ret
    .function f.cold
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      eb fc  jmp back
    .end
    .symbol label
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      eb fa  jmp back
  )");
}

TEST(OnToAReturn, EpilogueShowsWhereTheRegistersAre) {
  ExpectRules("x86_64", R"(
      => code: cfa = sp+40, ra = [cfa-8], bx = [cfa-24], bp = [cfa-16]
      why => to-return-past-calls
      ff d0        call *%rax
      return => code: cfa = sp+40, ra = [cfa-8], bx = [cfa-24], bp = [cfa-16]
      48 83 c4 10  add $16, %rsp
      5b           pop %rbx
      5d           pop %rbp
      c3           ret
      => code: cfa = bp+16, ra = [cfa-8], bx = [cfa-24], bp = [cfa-16]
      why => to-return
      48 8d 65 f8  lea -8(%rbp), %rsp
      5b           pop %rbx
      5d           pop %rbp
      c3           ret
  )");
}

TEST(OnToAReturn, TwoReturnsMustAgree) {
  ExpectRules("x86_64", R"(
      => none (ambiguous-code)
      74 05        je other
      48 83 c4 08  add $8, %rsp
      c3           ret
    other:
      48 83 c4 18  add $24, %rsp
      c3           ret
  )");
}

// One way out drops the caller's frame, and has more branches than there are steps to try them.
TEST(OnToAReturn, CodeThatBuildsItsCallersFrameHasNoRule) {
  ExpectRules("aarch64", R"(
      => none (ambiguous-code)
      54000061  b.ne 1f
      a9bf6fe1  stp x1, x27, [sp, #-16]!
      d65f03c0  ret
      a8c17bfd  1: ldp x29, x30, [sp], #16
      54000ca0  b.eq 2f
    .fill 100, d503201f
      d65f03c0  2: ret
  )");
  ExpectRules("i686", R"(
      => none (ambiguous-code)
      75 05     jne 1f
      58        pop %eax
      55        push %ebp
      56        push %esi
      50        push %eax
      c3        ret
      83 c4 08  1: add $8, %esp
      c3        ret
  )");
}

TEST(OnToAReturn, PathWithoutACallBeatsOneThatMayNotComeBack) {
  ExpectRules("x86_64", R"(
      => code: cfa = sp+32, ra = [cfa-8]
      74 03        je out
      ff d0        call *%rax
      c3           ret
    out:
      48 83 c4 18  add $24, %rsp
      c3           ret
  )");
}

TEST(OnToAReturn, JumpToAnEntryIsATailCall) {
  ExpectRules("x86_64", R"(
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      why => to-return
      5b     pop %rbx
      eb 00  jmp forever
    .function forever
      eb fe  jmp forever
  )");
}

TEST(OnToAReturn, ComputedJumpIsATailCallOnlyAfterAnEpilogue) {
  ExpectRules("x86_64", R"(
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      why => to-return-past-calls, tail-call
      5b           pop %rbx
      ff e0        jmp *%rax
      // This may only drop the arguments of a call.
      => none (no-rule)
      48 83 c4 10  add $16, %rsp
      ff e0        jmp *%rax
  )");
}

TEST(OnToAReturn, SpFromAScratchRegisterIsALongjmp) {
  ExpectRules("aarch64", R"(
      => none (switching-stacks)
      why => to-return, long-jump
      910000bf  mov sp, x5
      d65f03c0  ret
      => code: cfa = x29, ra = lr
      910003bf  mov sp, x29
      d65f03c0  ret
  )");
}

// Had the call been taken to return, the next function's `ret` would give a frame of one word.
TEST(CallsThatNeverReturn, ImportsAreKnownByName) {
  ExpectRules("x86_64", R"(
    .import abort
    .import _ZSt20__throw_length_errorPKc
    .import puts
    .plt
    abort:
      ff 25 fa 27 00 00  jmp *abort_slot(%rip)
      66 90              xchg %ax, %ax
    throw:
      ff 25 fa 27 00 00  jmp *_ZSt20__throw_length_errorPKc_slot(%rip)
      66 90              xchg %ax, %ax
    puts:
      ff 25 fa 27 00 00  jmp *puts_slot(%rip)
    .text
      e8 fb f7 ff ff     call abort
      return => none (no-rule)
      c3                 ret
      e8 fd f7 ff ff     call throw
      return => none (no-rule)
      c3                 ret
      e8 ff f7 ff ff     call puts
      return => code: cfa = sp+8, ra = [cfa-8]
      c3                 ret
  )");
}

TEST(CallsThatNeverReturn, OwnFunctionsAreKnownByTheirCode) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .function traps
      0f 0b           ud2
    .function calls_traps
      50              push %rax
      e8 f8 ff ff ff  call traps
    .function f
      48 83 ec 18     sub $24, %rsp
      e8 f1 ff ff ff  call calls_traps
      return => code: cfa = sp+32, ra = [cfa-8]
    .function next
      => code: cfa = sp+8, ra = [cfa-8]
      53              push %rbx
      ff d0           call *%rax
      return => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      5b              pop %rbx
      c3              ret
  )");
}

TEST(CallsThatNeverReturn, WrapperIsLikeTheImportThatItJumpsTo) {
  ExpectRules("aarch64", R"(
    .import exit
    .import puts
    .plt
    exit:
      f0000010  adrp x16, exit_slot
      f9400211  ldr x17, [x16, :lo12:exit_slot]
      d61f0220  br x17
    puts:
      f0000010  adrp x16, puts_slot
      f9400611  ldr x17, [x16, :lo12:puts_slot]
      d61f0220  br x17
    .text
    quit:
      17fffe00  b exit
    print:
      17fffe02  b puts
      97fffffe  bl quit
      return => none (no-rule)
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
      97fffffc  bl print
      return => code: cfa = sp+16, ra = [cfa-16]
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
  )");
}

TEST(CallsThatNeverReturn, LongjmpLeavesTheStack) {
  ExpectRules("x86_64", R"(
    longjmp:
      48 8b 6f 08     mov 8(%rdi), %rbp
      48 8b 67 30     mov 48(%rdi), %rsp
      ff e2           jmp *%rdx
    forwards:
      ff e2           jmp *%rdx
      e8 ef ff ff ff  call longjmp
      return => none (no-rule)
      c3              ret
      e8 f3 ff ff ff  call forwards
      return => code: cfa = sp+8, ra = [cfa-8]
      c3              ret
  )");
}

TEST(CallsThatNeverReturn, ReturnOfTheNextFunctionIsNotTheCallees) {
  ExpectRules("x86_64", R"(
    fatal:
      50              push %rax
      ff d0           call *%rax
    next:
      c3              ret
    fine:
      50              push %rax
      ff d0           call *%rax
      58              pop %rax
      c3              ret
      e8 f2 ff ff ff  call fatal
      return => none (no-rule)
      c3              ret
      e8 f0 ff ff ff  call fine
      return => code: cfa = sp+8, ra = [cfa-8]
      c3              ret
  )");
}

TEST(CallsThatNeverReturn, NextBlockKeepsTheDepthThatABranchGivesIt) {
  ExpectRules("i686", R"(
    .function f
      53     push %ebx
      74 05  je fine
      6a 01  push $1
      ff d0  call *%eax
      return => code: cfa = sp+12, ra = [cfa-4], bx = [cfa-8]
      90     nop
    fine:
      => code: cfa = sp+8, ra = [cfa-4], bx = [cfa-8]
      eb fe  jmp fine
  )");
}

TEST(CallsThatNeverReturn, NextFunctionIsKnownByItsUseOfLr) {
  ExpectRulesEvenIfStripped("aarch64", R"(
    .function f
      a9be7bfd  stp x29, x30, [sp, #-32]!
      d63f0000  blr x0
      return => code: cfa = sp+32, ra = [cfa-24], x29 = [cfa-32]
    .function next
      => code: cfa = sp, ra = lr
      f81f0ffe  str x30, [sp, #-16]!
      d63f0000  blr x0
      return => code: cfa = sp+16, ra = [cfa-16]
      f84107fe  ldr x30, [sp], #16
      d65f03c0  ret
  )");
}

TEST(FromALikelyStart, OneThatNeverReturnsMustAlignSpForItsCall) {
  ExpectRules("x86_64", R"(
      c3     ret
      53     push %rbx
    aligned:
      ff d0  call *%rax
      return => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      why return => from-likely-start
      eb fc  jmp aligned
      // A block in mid-function, which passes two arguments on the stack.
      57     push %rdi
      56     push %rsi
      ff d0  call *%rax
      return => none (no-rule)
      0f 0b  ud2
  )");
}

TEST(FromALikelyStart, OneThatNeverReturnsMustSaveLr) {
  ExpectRules("aarch64", R"(
      d65f03c0  ret
      f81f0ffe  str x30, [sp, #-16]!
    forever:
      d63f0000  blr x0
      return => code: cfa = sp+16, ra = [cfa-16]
      17ffffff  b forever
      d10043ff  sub sp, sp, #16
      d63f0000  blr x0
      return => none (no-rule)
      d4200000  brk #0
  )");
}

TEST(FromALikelyStart, EarlierStartOverrulesOneThatNeverReturns) {
  ExpectRules("x86_64", R"(
      53     push %rbx
      74 02  je failure
      5b     pop %rbx
      c3     ret
    failure:
      50     push %rax
      ff d0  call *%rax
      return => code: cfa = sp+24, ra = [cfa-8], bx = [cfa-16]
      0f 0b  ud2
  )");
}

TEST(FromALikelyStart, BlockThatReadsThroughTheFramePointerIsNone) {
  ExpectRules("i686", R"(
      cc        int3
      8b 45 f0  mov -16(%ebp), %eax
      83 ec 0c  sub $12, %esp
      ff d0     call *%eax
      return => none (no-rule)
      cc        int3
  )");
}

TEST(FromALikelyStart, ZerosBetweenSectionsAreNoCode) {
  ExpectRules("x86_64", R"(
      c3     ret
      .fill 3, 00
      53     push %rbx
      ff d0  call *%rax
      return => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      0f 0b  ud2
  )");
}

}  // namespace
}  // namespace truestack
