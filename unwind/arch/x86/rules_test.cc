// The rules for what compilers, linkers and C libraries write on x86_64 and i686.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(X86_64Rules, PrologueAndEpilogue) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .function f
      => code: cfa = sp+8, ra = [cfa-8]
      f3 0f 1e fa  endbr64
      links => inherited, cfa = sp+8
      55           push %rbp
      => code: cfa = sp+16, ra = [cfa-8], bp = [cfa-16]
      links => inherited, cfa = sp+16
      48 89 e5     mov %rsp, %rbp
      links => own record, cfa = sp+16, cfa = fp+16
      53           push %rbx
      48 83 ec 18  sub $24, %rsp
      => code: cfa = sp+48, ra = [cfa-8], bx = [cfa-24], bp = [cfa-16]
      ff d0        call *%rax
      return => code: cfa = sp+48, ra = [cfa-8], bx = [cfa-24], bp = [cfa-16]
      links return => own record, cfa = sp+48, cfa = fp+16
      48 83 c4 18  add $24, %rsp
      => code: cfa = sp+24, ra = [cfa-8], bx = [cfa-24], bp = [cfa-16]
      5b           pop %rbx
      => code: cfa = sp+16, ra = [cfa-8], bp = [cfa-16]
      5d           pop %rbp
      => code: cfa = sp+8, ra = [cfa-8]
      links => inherited, cfa = sp+8
      c3           ret
  )");
}

TEST(X86_64Rules, FramePointerAsAnOrdinaryRegister) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .function f
      55        push %rbp
      48 89 fd  mov %rdi, %rbp
      links => other use, cfa = sp+16
      ff d0     call *%rax
      return => code: cfa = sp+16, ra = [cfa-8], bp = [cfa-16]
      5d        pop %rbp
      c3        ret
  )");
}

TEST(X86_64Rules, Alloca) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .function f
      55        push %rbp
      48 89 e5  mov %rsp, %rbp
      48 29 fc  sub %rdi, %rsp
      => code: cfa = bp+16, ra = [cfa-8], bp = [cfa-16]
      ff d0     call *%rax
      return => code: cfa = bp+16, ra = [cfa-8], bp = [cfa-16]
      links return => own record, cfa = fp+16
      c9        leave
      => code: cfa = sp+8, ra = [cfa-8]
      c3        ret
  )");
}

TEST(X86_64Rules, RealignedFrameHangsFromAnotherRegister) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .function f
      53           push %rbx
      48 89 e3     mov %rsp, %rbx
      48 83 e4 c0  and $-64, %rsp
      ff d0        call *%rax
      return => code: cfa = bx+16, ra = [cfa-8], bx = [cfa-16]
      48 89 dc     mov %rbx, %rsp
      5b           pop %rbx
      c3           ret
  )");
}

TEST(X86_64Rules, TailCalls) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .function direct
      53     push %rbx
      ff d0  call *%rax
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      5b     pop %rbx
      => code: cfa = sp+8, ra = [cfa-8]
      eb 06  jmp leaf
    .function indirect
      53     push %rbx
      ff d0  call *%rax
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      5b     pop %rbx
      => code: cfa = sp+8, ra = [cfa-8]
      ff e0  jmp *%rax
    .function leaf
      c3     ret
  )");
}

TEST(X86_64Rules, JumpTable) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .function f
      53           push %rbx
      48 63 04 ba  movslq (%rdx,%rdi,4), %rax
      48 01 d0     add %rdx, %rax
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      ff e0        jmp *%rax
      => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      ff d6        call *%rsi
      return => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
      5b           pop %rbx
      c3           ret
  )");
}

TEST(X86_64Rules, LazyPlt) {
  ExpectRules("x86_64", R"(
    .import puts
    .plt
    header:
      // The stub has pushed its number.
      => code: cfa = sp+16, ra = [cfa-8]
      why => to-return, lazy-binding
      ff 35 02 28 00 00  push 0x2802(%rip)
      => code: cfa = sp+24, ra = [cfa-8]
      ff 25 04 28 00 00  jmp *0x2804(%rip)
      0f 1f 40 01        nopl 1(%rax)
      => code: cfa = sp+8, ra = [cfa-8]
      links => inherited, cfa = sp+8
      ff 25 ea 27 00 00  jmp *puts_slot(%rip)
      => code: cfa = sp+8, ra = [cfa-8]
      6a 00              push $0
      => code: cfa = sp+16, ra = [cfa-8]
      eb e6              jmp header
  )");
}

TEST(X86_64Rules, PltWithoutLazyBinding) {
  ExpectRules("x86_64", R"(
    .import puts
    .plt
      => code: cfa = sp+8, ra = [cfa-8]
      why => to-return
      f3 0f 1e fa           endbr64
      => code: cfa = sp+8, ra = [cfa-8]
      f2 ff 25 f5 27 00 00  bnd jmp *puts_slot(%rip)
  )");
}

TEST(X86_64Rules, EveryFormOfCallLeavesAReturnAddress) {
  ExpectRules("x86_64", R"(
    .function f
      50                    push %rax
      e8 fa ff ff ff        call f
      return => code: cfa = sp+16, ra = [cfa-8]
      41 ff d3              call *%r11
      return => code: cfa = sp+16, ra = [cfa-8]
      ff 54 24 08           call *8(%rsp)
      return => code: cfa = sp+16, ra = [cfa-8]
      ff 15 00 10 00 00     call *0x1000(%rip)
      return => code: cfa = sp+16, ra = [cfa-8]
      ff 94 d8 00 10 00 00  call *0x1000(%rax,%rbx,8)
      return => code: cfa = sp+16, ra = [cfa-8]
      59                    pop %rcx
      return => follows no call
      c3                    ret
  )");
}

TEST(X86_64Rules, ProgramEntry) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .entry
    .function _start
      => no caller
      31 ed              xor %ebp, %ebp
      5e                 pop %rsi
      48 83 e4 f0        and $-16, %rsp
      ff 15 00 10 00 00  call *0x1000(%rip)
      return => no caller
      links return => no caller
      f4                 hlt
    .function next
      => code: cfa = sp+8, ra = [cfa-8]
      c3                 ret
  )");
}

// The context holds r8 to r15, di, si, bp, bx, dx, ax, cx, sp and ip, after 5 words.
TEST(X86_64Rules, SignalTrampoline) {
  const TestProgram program("x86_64", R"(
    .function restorer
      48 c7 c0 0f 00 00 00  mov $15, %rax
    at_syscall:
      0f 05                 syscall
    .function interrupted
      55                    push %rbp
      48 89 e5              mov %rsp, %rbp
      48 29 fc              sub %rdi, %rsp
    spin:
      c9                    leave
      c3                    ret
    .entry
      e8 f2 ff ff ff        call interrupted
    in_start:
      f4                    hlt
  )");
  const std::string stack = "0*5 0*10 sp+184 0*4 sp+176 spin 0 0 in_start";
  EXPECT_EQ(program.Walk({.pc = "restorer", .stack = stack}),
            "restorer, signal at spin, code in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "at_syscall", .stack = stack}),
            "at_syscall, signal at spin, code in_start; outermost");
}

TEST(I686Rules, ArgumentsArePushed) {
  ExpectRulesEvenIfStripped("i686", R"(
    .function f
      56           push %esi
      6a 01        push $1
      => code: cfa = sp+12, ra = [cfa-4], si = [cfa-8]
      ff 74 24 0c  push 12(%esp)
      ff d0        call *%eax
      return => code: cfa = sp+16, ra = [cfa-4], si = [cfa-8]
      83 c4 08     add $8, %esp
      => code: cfa = sp+8, ra = [cfa-4], si = [cfa-8]
      5e           pop %esi
      c3           ret
  )");
}

TEST(I686Rules, CalleePopsItsArgument) {
  ExpectRulesEvenIfStripped("i686", R"(
    .function returns_struct
      => code: cfa = sp+4, ra = [cfa-4]
      8b 44 24 04     mov 4(%esp), %eax
      c2 04 00        ret $4
    .function f
      83 ec 08        sub $8, %esp
      50              push %eax
      => code: cfa = sp+16, ra = [cfa-4]
      e8 f0 ff ff ff  call returns_struct
      // While the callee runs, the argument is still there.
      return => code: cfa = sp+16, ra = [cfa-4]
      => code: cfa = sp+12, ra = [cfa-4]
      83 c4 08        add $8, %esp
      c3              ret
  )");
}

TEST(I686Rules, PcThunkLeavesOtherRegistersAlone) {
  ExpectRules("i686", R"(
    .function thunk
      => code: cfa = sp+4, ra = [cfa-4]
      8b 1c 24        mov (%esp), %ebx
      => code: cfa = sp+4, ra = [cfa-4], bx = undefined
      c3              ret
    .function f
      89 da           mov %ebx, %edx
      e8 f5 ff ff ff  call thunk
      return => code: cfa = sp+4, ra = [cfa-4], bx = dx
      89 d3           mov %edx, %ebx
      => code: cfa = sp+4, ra = [cfa-4]
      c3              ret
  )");
}

TEST(I686Rules, CallThatOnlyFetchesThePc) {
  ExpectRulesEvenIfStripped("i686", R"(
    .function f
      e8 00 00 00 00  call next
    next:
      => code: cfa = sp+8, ra = [cfa-4]
      return => follows no call
      58              pop %eax
      => code: cfa = sp+4, ra = [cfa-4]
      c3              ret
  )");
}

TEST(I686Rules, RealignedMain) {
  ExpectRules("i686", R"(
    .function main
      8d 4c 24 04  lea 4(%esp), %ecx
      83 e4 f0     and $-16, %esp
      => code: cfa = cx, ra = [cfa-4]
      ff 71 fc     push -4(%ecx)
      55           push %ebp
      89 e5        mov %esp, %ebp
      51           push %ecx
      83 ec 04     sub $4, %esp
      ff d0        call *%eax
      return => code: cfa = [bp-4], ra = [cfa-4], bp = [bp]
      links return => own record
      8b 4d fc     mov -4(%ebp), %ecx
      c9           leave
      => code: cfa = cx, ra = [cfa-4]
      8d 61 fc     lea -4(%ecx), %esp
      => code: cfa = sp+4, ra = [cfa-4]
      c3           ret
  )");
}

TEST(I686Rules, LazyPlt) {
  ExpectRules("i686", R"(
    .plt
    header:
      => code: cfa = sp+8, ra = [cfa-4]
      ff 73 04  push 4(%ebx)
      => code: cfa = sp+12, ra = [cfa-4]
      ff 63 08  jmp *8(%ebx)
      => code: cfa = sp+4, ra = [cfa-4]
      ff 63 0c  jmp *12(%ebx)
      6a 00     push $0
      => code: cfa = sp+8, ra = [cfa-4]
      eb f3     jmp header
  )");
}

// It is entered with two words pushed, and "returns" into the function that it has bound.
TEST(I686Rules, LazyBinderJumpsByReturning) {
  ExpectRules("i686", R"(
    .function resolve
      .cfi_startproc
      .cfi_def_cfa_offset 12
      50           push %eax
      .cfi_def_cfa_offset 16
      51           push %ecx
      .cfi_def_cfa_offset 20
      ff d2        call *%edx
      => cfi: cfa = sp+20, ra = [cfa-4]
      8b 0c 24     mov (%esp), %ecx
      89 04 24     mov %eax, (%esp)
      8b 44 24 04  mov 4(%esp), %eax
      => cfi: cfa = sp+20, ra = [cfa-4]
      c2 0c 00     ret $12
  )");
}

// The context holds 4 segment registers, then di, si, bp, sp, bx, dx, cx, ax, 2 words and ip.
TEST(I686Rules, SignalTrampolines) {
  const TestProgram program("i686", R"(
    .function plain
      58              pop %eax
    after_pop:
      b8 77 00 00 00  mov $119, %eax
      cd 80           int $0x80
    .function rt
      b8 ad 00 00 00  mov $173, %eax
      cd 80           int $0x80
    .entry
    start:
      ff d0           call *%eax
      f4              hlt
  )");
  const std::string context = " 0*4 0 0 0 sp+512 0*6 start";
  EXPECT_EQ(program.Walk({.pc = "plain", .stack = "11" + context}),
            "plain, signal at start; outermost");
  EXPECT_EQ(program.Walk({.pc = "after_pop", .stack = context}),
            "after_pop, signal at start; outermost");
  // Three arguments, siginfo and the ucontext's header.
  EXPECT_EQ(program.Walk({.pc = "rt", .stack = "0*3 0*32 0*5" + context}),
            "rt, signal at start; outermost");
}

TEST(X86Rules, RetpolineThunks) {
  ExpectRules("x86_64", R"(
    .function jump_to_r11
      => code: cfa = sp+8, ra = [cfa-8]
      e8 07 00 00 00        call .+12
      f3 90 0f ae e8 eb f9  pause; lfence; jmp .-5
      => code: cfa = sp+16, ra = [cfa-8]
      4c 89 1c 24           mov %r11, (%rsp)
      => code: cfa = sp+16, ra = [cfa-8]
      links => inherited, cfa = sp+16
      c3                    ret
    .function return
      e8 07 00 00 00        call .+12
      f3 90 0f ae e8 eb f9  pause; lfence; jmp .-5
      => code: cfa = sp+16, ra = [cfa-8]
      why => retpoline
      48 8d 64 24 08        lea 8(%rsp), %rsp
      => code: cfa = sp+8, ra = [cfa-8]
      c3                    ret
  )");
}

TEST(X86Rules, InlineRetpolinePutsGccsTableOutOfStep) {
  ExpectRules("i686", R"(
    .function f
      .cfi_startproc
      83 ec 1c              sub $28, %esp
      .cfi_def_cfa_offset 32
      => cfi: cfa = sp+32, ra = [cfa-4]
      eb 10                 jmp outer
      => code: cfa = sp+4, ra = [cfa-4]
      e8 07 00 00 00        call .+12
      f3 90 0f ae e8 eb f9  pause; lfence; jmp .-5
      .cfi_def_cfa_offset 8
      => code: cfa = sp+8, ra = [cfa-4]
      89 04 24              mov %eax, (%esp)
      => code: cfa = sp+8, ra = [cfa-4]
      c3                    ret
    outer:
      => cfi: cfa = sp+32, ra = [cfa-4]
      e8 eb ff ff ff        call .-16
      return => code: cfa = sp+32, ra = [cfa-4]
      => code: cfa = sp+32, ra = [cfa-4]
      90                    nop
      83 c4 1c              add $28, %esp
      .cfi_def_cfa_offset 4
      c3                    ret
  )");
}

TEST(X86Rules, CallBeforeASpinLoopsPauseIsACall) {
  ExpectRules("x86_64", R"(
    .function f
      50              push %rax
      why => from-entry
      e8 04 00 00 00  call g
      return => code: cfa = sp+16, ra = [cfa-8]
      f3 90           pause
      eb f7           jmp .-7
    .function g
      48 89 04 24     mov %rax, (%rsp)
      c3              ret
  )");
}

TEST(X86Rules, StartUpThatLeavesTheRestToAFunction) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    .entry
    .function start
      48 31 ed        xor %rbp, %rbp
      48 83 e4 f0     and $-16, %rsp
      e8 01 00 00 00  call rest
      return => no caller
      90              nop
    .function rest
      => code: cfa = sp+8, ra = [cfa-8]
      50              push %rax
      ff d0           call *%rax
      0f 0b           ud2
  )");
}

TEST(X86Rules, StartUpGoesOnAfterACallThatReturns) {
  ExpectRules("x86_64", R"(
    .entry
    .function start
      48 31 ed     xor %rbp, %rbp
      48 83 e4 f0  and $-16, %rsp
      ff d0        call *%rax
      89 c7        mov %eax, %edi
      ff d3        call *%rbx
      return => no caller
      f4           hlt
  )");
}

TEST(X86Rules, FunctionThatNeverReturnsMayHaveAColdPartBeforeIt) {
  ExpectRulesEvenIfStripped("x86_64", R"(
    cold:
      ff d3        call *%rbx
      eb 06        jmp body
    .function f
      48 83 ec 18  sub $24, %rsp
    again:
      74 f6        je cold
    body:
      ff d0        call *%rax
      return => code: cfa = sp+32, ra = [cfa-8]
      eb fa        jmp again
  )");
}

TEST(X86Rules, LeafThatReleasesItsFrameAndJumpsOn) {
  ExpectRulesEvenIfStripped("x86_64", R"(
      c3           ret
    .function f
      48 83 ec 20  sub $32, %rsp
      => code: cfa = sp+40, ra = [cfa-8]
      48 89 f7     mov %rsi, %rdi
      48 83 c4 20  add $32, %rsp
      ff e2        jmp *%rdx
  )");
}

TEST(X86Rules, JumpOntoAnotherStackIsNoSwitch) {
  ExpectRules("x86_64", R"(
    .function f
      50        push %rax
    again:
      ff d3     call *%rbx
      return => code: cfa = sp+16, ra = [cfa-8]
      48 89 d4  mov %rdx, %rsp
      ff e0     jmp *%rax
      eb f7     jmp again
  )");
}

}  // namespace
}  // namespace truestack
