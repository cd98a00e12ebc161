// Code that leaves its caller behind: longjmp, setcontext and the end of a throw.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(SwitchingStacks, TableThatPointsAtAJumpBuffer) {
  ExpectRules("x86_64", R"(
      .cfi_startproc
      => cfi: cfa = sp+8, ra = [cfa-8]
      48 8b 57 38  mov 56(%rdi), %rdx
      .cfi_def_cfa di, 0
      .cfi_offset bx, 0
      .cfi_register ip, dx
      => none (switching-stacks)
      why => table, jump-buffer
      checked => none (switching-stacks)
      links => other use
      c3           ret
  )");
}

TEST(SwitchingStacks, SetcontextThatMakesACallBeforeItSwitches) {
  const TestProgram program("aarch64", R"(
    .function setcontext
      .cfi_startproc
      d4000001  svc #0
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      .cfi_def_cfa_offset 16
      .cfi_offset x29, -16
      .cfi_offset lr, -8
      d63f0020  blr x1
    saved:
      a8c17bfd  ldp x29, x30, [sp], #16
      .cfi_def_cfa_offset 0
      .cfi_restore x29
      .cfi_restore lr
      f940d41e  ldr x30, [x0, #424]
      f940d802  ldr x2, [x0, #432]
      9100005f  mov sp, x2
      d61f0200  br x16
    .function start
      .cfi_startproc
      .cfi_undefined lr
      d63f0280  blr x20
    stale:
      97fffff7  bl setcontext
    by_name:
      d4200000  brk #0
  )");
  EXPECT_EQ(program.Walk({.pc = "setcontext", .registers = "lr=by_name", .stack = "0"}),
            "setcontext, cfi by_name; outermost");
  EXPECT_EQ(program.Walk({.pc = "setcontext", .registers = "lr=stale", .stack = "0"}),
            "setcontext; switching-stacks");
  EXPECT_EQ(program.Walk({.pc = "saved", .stack = "0 stale"}), "saved; switching-stacks");
  EXPECT_EQ(program.Ask("saved", "why links"), "resumes-context");
}

TEST(SwitchingStacks, LrLoadedFromElsewhere) {
  ExpectRules("riscv64", R"(
    .function longjmp
      .cfi_startproc
      => cfi: cfa = sp, ra = ra
      00053083  ld ra, 0(a0)
      methods=cfi => cfi: cfa = sp, ra = ra
      => none (switching-stacks)
      why => lost-lr
      06853103  ld sp, 104(a0)
      8082      ret
    .function swapcontext
      .cfi_startproc
      .fill 48, 0001  Beyond the prologue.
      => cfi: cfa = sp, ra = ra
      0082b083  ld ra, 8(t0)
      => none (switching-stacks)
      why => lost-lr
      0102b103  ld sp, 16(t0)
      8082      ret
  )");
}

// A frame that saves the exception register and every callee-saved one is about to enter a handler.
TEST(SwitchingStacks, ThrowOverwritesWhatItsFrameHasSaved) {
  const TestProgram program("i686", R"(
    .function hook
      c3              ret
    .function raise
      .cfi_startproc
      83 ec 14        sub $20, %esp
      .cfi_def_cfa_offset 24
      .cfi_offset bp, -8
      .cfi_offset di, -12
      .cfi_offset si, -16
      .cfi_offset bx, -20
      .cfi_offset ax, -24
    before_copy:
      why => table
      ff d1           call *%ecx
    after_copy:
      why => table, throw-landing
      links => other use
      e8 f5 ff ff ff  call hook
      ff e1           jmp *%ecx
    .function ordinary
      .cfi_startproc
      .cfi_def_cfa_offset 24
      .cfi_offset bp, -8
      .cfi_offset di, -12
      .cfi_offset si, -16
      .cfi_offset bx, -20
      ff e1           jmp *%ecx
  )");
  EXPECT_EQ(program.Ask("after_copy"),
            "cfi, overwritten: cfa = sp+24, ra = [cfa-4], ax = undefined, bx = undefined, "
            "bp = undefined, si = undefined, di = undefined");
  EXPECT_EQ(program.Ask("after_copy", "checked"), program.Ask("after_copy"));
  EXPECT_TRUE(program.Ask("before_copy").starts_with("cfi: "));
  EXPECT_TRUE(program.Ask("ordinary").starts_with("cfi: "));
}

TEST(SwitchingStacks, ThrowMayMakeOneMoreCallAfterTheHook) {
  std::string saves;
  for (int reg = 19; reg <= 29; ++reg)
    saves += ".cfi_offset x" + std::to_string(reg) + ", " + std::to_string(-8 * reg) + "\n";
  ExpectRules("aarch64", R"(
    .function hook
      d65f03c0  ret
    .function raise
      .cfi_startproc
      .cfi_def_cfa_offset 256
      .cfi_offset lr, -8
      .cfi_offset x0, -16
  )" + saves + R"(
      why => table
      d63f0020  blr x1
      why => table, throw-landing
      97fffffe  bl hook
      why => table, throw-landing
      d63f0040  blr x2
      d61f00c0  br x6
  )");
}

}  // namespace
}  // namespace truestack
