// Go's table, and its runtime's conventions.
#include <gmock/gmock.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

class GoOnX86 : public testing::Test {
 protected:
  const TestProgram program_{"x86_64", R"(
    .entry
    .go _rt0_amd64_linux asm
      why => go-start
      => no caller
      eb 00           jmp runtime.rt0_go
    .go runtime.rt0_go asm spwrite
      48 83 e4 f0     and $-16, %rsp
      ff d0           call *%rax
      return => no caller
      c3              ret
    .go runtime.goexit asm
      90              nop
    planted:
      ff d0           call *%rax
    in_goexit:
      90              nop
    .go main.f
      => go: cfa = sp+8, ra = [cfa-8]
      48 83 ec 18     sub $24, %rsp
    .go_frame 24
      => go: cfa = sp+32, ra = [cfa-8]
      links => inherited, cfa = sp+32
      48 89 6c 24 10  mov %rbp, 16(%rsp)
      48 8d 6c 24 10  lea 16(%rsp), %rbp
      ff d0           call *%rax
    in_f:
      return => go: cfa = sp+32, ra = [cfa-8], bp = [cfa-16]
      48 8b 6c 24 10  mov 16(%rsp), %rbp
      48 83 c4 18     add $24, %rsp
    .go_frame 0
    end_of_f:
      c3              ret
    .go runtime.systemstack asm spwrite
      => code: cfa = sp+8, ra = [cfa-8]
      no-decoder => none (switching-stacks)
      48 8b 62 38     mov 56(%rdx), %rsp
      => none (switching-stacks)
      ff d7           call *%rdi
    in_systemstack:
      why return => go-switch
      48 8b 60 38     mov 56(%rax), %rsp
      c3              ret
    .go runtime.asmcgocall asm spwrite
      48 89 e2        mov %rsp, %rdx
      48 83 ec 40     sub $64, %rsp
      48 83 e4 f0     and $-16, %rsp
      48 89 54 24 08  mov %rdx, 8(%rsp)
      ff d0           call *%rax
    in_asmcgocall:
      48 8b 64 24 08  mov 8(%rsp), %rsp
      c3              ret
    .go runtime.asyncPreempt asm
      c3              ret
    .end
    .function needs_bx
    .cfi_startproc
      53              push %rbx
    .cfi_def_cfa bx, 16
      ff d0           call *%rax
    in_needs_bx:
      c3              ret
  )"};
};

TEST_F(GoOnX86, AGoroutineEndsAtItsPlantedReturnAddress) {
  EXPECT_EQ(program_.Walk(
                {.pc = "main.f", .stack = "in_f 0 0 0 planted", .why = "table, planted-return"}),
            "main.f, go in_f; outermost");
  EXPECT_EQ(program_.Walk({.pc = "in_f", .chain = "in_f in_f planted"}),
            "in_f, fp in_f*2; outermost");
  EXPECT_EQ(program_.Walk({.pc = "main.f", .stack = "in_goexit"}),
            "main.f, go in_goexit; outermost");
}

TEST_F(GoOnX86, TheSystemsStackEndsAtTheSwitchToIt) {
  EXPECT_EQ(program_.Walk({.pc = "main.f", .stack = "in_systemstack in_f"}),
            "main.f, go in_systemstack; outermost");
}

TEST_F(GoOnX86, ACallOfCThatStaysOnItsStackHasItsCallers) {
  EXPECT_EQ(program_.Walk({.pc = "main.f", .stack = "in_asmcgocall 0 sp+32 0 in_goexit"}),
            "main.f, go in_asmcgocall, code in_goexit; outermost");
}

TEST_F(GoOnX86, APreemptedFunctionMadeNoCall) {
  EXPECT_EQ(program_.Walk({.pc = "runtime.asyncPreempt",
                           .stack = "end_of_f planted",
                           .why = "table, go-preemption, planted-return"}),
            "runtime.asyncPreempt, go at end_of_f; outermost");
}

TEST(GoOnX86WithSignals, TheRecordThatASignalFindsMayBeHalfMade) {
  const TestProgram program("x86_64", R"(
    .go runtime.sigreturn asm
      48 c7 c0 0f 00 00 00  mov $15, %rax
      0f 05                 syscall
    .go main.f
      ff d0                 call *%rax
    in_f:
      c3                    ret
  )");
  EXPECT_EQ(program.Walk({.pc = "runtime.sigreturn", .chain = "in_f in_f"}),
            "runtime.sigreturn; no-frame-pointer");
}

TEST_F(GoOnX86, NoRegisterOutlivesAGoFunction) {
  EXPECT_EQ(program_.Walk({.pc = "main.f", .registers = "bx=sp", .stack = "in_needs_bx in_goexit"}),
            "main.f, go in_needs_bx; missing-register");
}

class GoWithLr : public testing::Test {
 protected:
  const TestProgram program_{"aarch64", R"(
    .entry
    .go _rt0_arm64_linux asm
      94000002        bl main
    in_entry:
      00000000        udf
    .go main asm
      d63f0040        blr x2
    in_main:
      14000000        b .
    .go main.f
      => go: cfa = sp, ra = lr
      54000089        b.ls 1f
      f81e0ffe        str x30, [sp, #-32]!
    .go_frame 32
      => go: cfa = sp+32, ra = [cfa-32]
      f84207fe        ldr x30, [sp], #32
    .go_frame 0
    end_of_f:
      d65f03c0        ret
      aa1e03e3        1: mov x3, x30
      94000002        bl runtime.morestack
      return => go: cfa = sp, ra = x3
      why return => table, go-stack-check
      17fffffa        b main.f
    .go runtime.morestack asm spwrite
      94000003        bl runtime.clone
      => none (ambiguous-code)
      9100001f        mov sp, x0
      d63f0040        blr x2
    .go runtime.clone asm
      => go: cfa = sp, ra = lr
      d4000001        svc 0
      => none (ambiguous-code)
      d63f0180        blr x12
      return => no caller
      d65f03c0        ret
    .go runtime.asyncPreempt asm
      d10083ff        sub sp, sp, #32
    .go_frame 32
    preempting:
      9100c3ff        add sp, sp, #48
    .go_frame -16
    resuming:
      d61f0360        br x27
    .go runtime.mstart asm
      f81f0ffe        str x30, [sp, #-16]!
    .go_frame 16
      f81f83fd        stur x29, [sp, #-8]
      d10023fd        sub x29, sp, #8
      d63f0040        blr x2
    in_mstart:
      00000000        udf
  )"};
};

TEST_F(GoWithLr, TheCallerOfMainIsKnownThoughLrIsLost) {
  EXPECT_EQ(program_.Walk({.pc = "main.f", .registers = "lr=in_main", .stack = "0"}),
            "main.f, go in_main, code in_entry; outermost");
}

TEST_F(GoWithLr, APreemptedLeafGetsItsLrBack) {
  EXPECT_EQ(program_.Walk({.pc = "preempting", .stack = "end_of_f 0 0 0 in_main 0"}),
            "preempting, go at end_of_f, go in_main, code in_entry; outermost");
}

TEST_F(GoWithLr, APreemptedFunctionIsResumedThroughAnotherRegister) {
  EXPECT_EQ(program_.Walk({.pc = "resuming", .registers = "x27=end_of_f lr=in_main", .stack = "0"}),
            "resuming, code at end_of_f, go in_main, code in_entry; outermost");
}

TEST_F(GoWithLr, AssemblyKeepsItsCallersFramePointerBelowSp) {
  EXPECT_THAT(program_.Ask("in_mstart", "return"), testing::HasSubstr("x29 = [cfa-24]"));
}

TEST(GoAssembly, LeafThatHasMadeACallNoLongerReturnsThroughLr) {
  ExpectRules("ppc64le", R"(
    .go setg_gcc asm
      7c8802a6  mflr r4
      4e800421  bctrl
      => none (ambiguous-code)
      7c8803a6  mtlr r4
      4e800020  blr
  )");
}

TEST(GoThreads, ANewThreadHasItsParentsFramePointer) {
  ExpectRules("x86_64", R"(
    .go runtime.mstart asm
      ff d0  call *%rax
      links return => other use
      c3     ret
    .go runtime.stackcheck asm
      links => other use
      c3     ret
  )");
}

TEST(GoOnRiscv, MorestackIsNotCalledThroughLr) {
  ExpectRules("riscv64", R"(
    .go runtime.morestack_noctxt asm
      => code: cfa = sp, ra = t0
      links => inherited, cfa = sp+0
      0000006f  j .
  )");
}

TEST(GoOnI686, ACallOfCIsFoundInThePlacesThatRoundingAllows) {
  const TestProgram program("i686", R"(
    .go runtime.asmcgocall asm spwrite
      74 03           je 1f
      8b 66 1c        mov 28(%esi), %esp
      83 ec 04        1: sub $4, %esp
      83 e4 f0        and $-16, %esp
      ff d0           call *%eax
    in_asmcgocall:
      89 f4           mov %esi, %esp
      c3              ret
    .go runtime.goexit asm
      90              nop
      e8 ea ff ff ff  call runtime.asmcgocall
    called_it:
      ff d0           call *%eax
    called_other:
      90              nop
    .go main.f
      c3              ret
  )");
  EXPECT_EQ(program.Walk({.pc = "main.f",
                          .stack = "in_asmcgocall 0 called_other 0 called_it 0",
                          .why = "table, go-start, go-alignment, only-candidate"}),
            "main.f, go in_asmcgocall, code called_it; outermost");
  for (const char* stack : {"in_asmcgocall 0 called_it 0 called_it 0", "in_asmcgocall 0*5"}) {
    EXPECT_EQ(program.Walk({.pc = "main.f", .stack = stack}),
              "main.f, go in_asmcgocall; switching-stacks");
  }
}

TEST(GoUnderTheCLibrary, StartsWithAnAlignedFrameThatItsTableLacks) {
  ExpectRules("x86_64", R"(
    .go runtime.rt0_go asm spwrite
      48 83 ec 20     sub $32, %rsp
      => code: cfa = sp+40, ra = [cfa-8]
      48 83 e4 f0     and $-16, %rsp
      ff d0           call *%rax
      return => code: cfa = sp+48, ra = [cfa-8]
      50              push %rax
      => code: cfa = sp+56, ra = [cfa-8]
      cc              int3
  )");
}

TEST(TableOfCfaAlone, DoesNotShowThatTheFramePointerIsUnchanged) {
  ExpectRules("x86_64", R"(
    .function f
    .cfi_startproc
      48 83 ec 10     sub $16, %rsp
    .cfi_def_cfa_offset 24
      48 89 6c 24 08  mov %rbp, 8(%rsp)
      48 8d 6c 24 08  lea 8(%rsp), %rbp
      ff d0           call *%rax
      links return => own record, cfa = sp+24, cfa = fp+16
      cc              int3
  )");
}

}  // namespace
}  // namespace truestack
