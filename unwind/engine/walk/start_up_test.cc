// Walks through a program's start-up.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(StartUp, MainThatHasOverwrittenLrWasCalledByTheCLibrary) {
  const TestProgram program("aarch64", R"(
    .entry
      94000002  bl __libc_start_main
    in_entry:
      00000000  udf
    .function __libc_start_main
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      d63f0020  blr x1                      A constructor.
      eb01001f  cmp x0, x1
      54ffffc1  b.ne .-8
      d63f0040  blr x2
    after_main:
      94000001  bl exit
    .function exit
      d61f0000  br x0
    .end
    .go main asm
      d63f0040  blr x2
    in_main:
      14000000  b .
    .go main.f
      d65f03c0  ret
  )");
  TestSample sample = {.pc = "main.f",
                       .registers = "lr=in_main",
                       .stack = "0 in_entry",
                       .why = "table, program-entry, from-entry, go-start, called-main"};
  EXPECT_EQ(program.Walk(sample), "main.f, go in_main, code after_main, code in_entry; outermost");
  sample.why.clear();
  sample.stack = "0 main.f+4";
  EXPECT_EQ(program.Walk(sample), "main.f, go in_main; ambiguous-code");
  sample.stack = "0";
  EXPECT_EQ(program.Walk(sample), "main.f, go in_main; end-of-dump");
}

TEST(StartUp, MainThatHasPoppedItsReturnAddressRunsInTheLibrarysFrame) {
  const TestProgram program("i686", R"(
    .entry
      e8 01 00 00 00  call start_main
    in_entry:
      f4              hlt
    start_main:
      83 ec 0c        sub $12, %esp
      ff d0           call *%eax
      50              push %eax
      e8 00 00 00 00  call exit
    exit:
      f4              hlt
    .go main asm
      83 c4 04        add $4, %esp
      eb 00           jmp runtime.rt0_go
    .go runtime.rt0_go asm spwrite
      83 ec 0c        sub $12, %esp
      83 e4 f0        and $-16, %esp
      50              push %eax
    pushed:
      cc              int3
  )",
                            Symbols::kStripped);
  EXPECT_EQ(program.Walk({.pc = "pushed", .stack = "0*5 0*3 in_entry"}),
            "pushed, code in_entry; outermost");
}

TEST(StartUp, NullReturnAddressEndsAStackOnlyUnderTheProgramsArguments) {
  const TestProgram program("aarch64", R"(
    .function first
      a9bf7bfd  stp x29, x30, [sp, #-16]!
    saved:
      00000000  udf
  )");
  EXPECT_EQ(
      program.Walk(
          {.pc = "saved", .stack = "0 0 2 sp+100 sp+104 0", .why = "from-entry, initial-stack"}),
      "saved; outermost");
  for (const char* stack : {"0 0 0 0 0 0", "0 0 1 sp+100 sp+104 0", "0 0 1 sp 0", "0 0 2 sp+100"})
    EXPECT_EQ(program.Walk({.pc = "saved", .stack = stack}), "saved; unmapped") << stack;
}

}  // namespace
}  // namespace truestack
