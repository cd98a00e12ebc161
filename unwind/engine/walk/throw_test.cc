// Walks from the end of a throw, where a handler's registers replace the saved ones.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(Walk, LeavesAThrowOnlyByACallToThatVeryFunction) {
  const TestProgram program("i686", R"(
    .import raise
    .plt
    stub:
      ff 25 00 30 00 00  jmp *raise_slot
    .text
    .function thrower
      e8 0c 00 00 00     call raise
    after_direct:
      e8 f6 f7 ff ff     call stub
    after_import:
      e8 f1 ff ff ff     call thrower
    handler:
      0f 0b              ud2
    .function raise
      .cfi_startproc
      83 ec 14           sub $20, %esp
      .cfi_def_cfa_offset 24
      .cfi_offset bp, -8
      .cfi_offset di, -12
      .cfi_offset si, -16
      .cfi_offset bx, -20
      .cfi_offset ax, -24
    landing:
      ff e1              jmp *%ecx
  )");
  EXPECT_EQ(program.Walk({.pc = "landing", .stack = "0*5 after_direct"}),
            "landing, cfi after_direct; end-of-dump");
  EXPECT_EQ(program.Walk({.pc = "landing", .stack = "0*5 after_import"}),
            "landing, cfi after_import; end-of-dump");
  EXPECT_EQ(
      program.Walk(
          {.pc = "landing", .stack = "0*5 handler", .why = "table, throw-landing, called-by-name"}),
      "landing; switching-stacks");
  EXPECT_EQ(program.Walk({.pc = "landing", .stack = "0"}), "landing; switching-stacks");
}

TEST(Walk, HandlerMayFollowACallToAThrowThatNeverReturns) {
  const TestProgram program("i686", R"(
    .function cleans_up
      .cfi_startproc
      e8 05 00 00 00  call resume
    handler:
      e8 00 00 00 00  call resume
    last:
    .function resume
      .cfi_startproc
      83 ec 14        sub $20, %esp
      .cfi_def_cfa_offset 24
      .cfi_offset bp, -8
      .cfi_offset di, -12
      .cfi_offset si, -16
      .cfi_offset bx, -20
      .cfi_offset ax, -24
    landing:
      ff e1           jmp *%ecx
  )");
  EXPECT_EQ(program.Walk({.pc = "landing", .stack = "0*5 handler"}), "landing; switching-stacks");
  EXPECT_EQ(program.Walk({.pc = "landing", .stack = "0*5 last"}), "landing, cfi last; end-of-dump");
}

TEST(Walk, ChainEndsAfterTheRecordOfAFunctionThatEndsAThrow) {
  const TestProgram program("i686", R"(
    .import _Unwind_Resume
    .plt
    stub:
      ff 25 00 30 00 00  jmp *_Unwind_Resume_slot
    .text
    .function thrower
      55                 push %ebp
      89 e5              mov %esp, %ebp
      e8 f8 f7 ff ff     call stub
    after_import:
      e8 09 00 00 00     call raise
    after_direct:
      e8 ee ff ff ff     call thrower
    after_other:
      c9                 leave
      c3                 ret
    .function copy
      90                 nop
      c3                 ret
    .function raise
      .cfi_startproc
      55                 push %ebp
      89 e5              mov %esp, %ebp
      .cfi_def_cfa bp, 8
      .cfi_offset bp, -8
      .cfi_offset di, -12
      .cfi_offset si, -16
      .cfi_offset bx, -20
      .cfi_offset ax, -24
      ff d0              call *%eax
      c9                 leave
      c3                 ret
  )");
  const auto walk = [&](const char* chain) {
    return program.Walk({.pc = "copy", .chain = chain, .options = "methods=fp"});
  };
  EXPECT_EQ(walk("after_import after_other"), "copy, gap fp after_import; no-frame-pointer");
  EXPECT_EQ(walk("after_direct after_other"), "copy, gap fp after_direct; no-frame-pointer");
  EXPECT_EQ(walk("after_other after_other"), "copy, gap fp after_other*2; end-of-chain");
}

}  // namespace
}  // namespace truestack
