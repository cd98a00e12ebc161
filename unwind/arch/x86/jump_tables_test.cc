#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

// The case pushes a word and never returns, so only the table tells its frame.
TEST(X86JumpTables, EntriesMayCountFromTheTable) {
  ExpectRulesEvenIfStripped("x86_64", R"(
      c3                    ret
    .function f
      53                    push %rbx
      83 ff 01              cmp $1, %edi
      77 12                 ja 1f
      48 8d 15 12 00 00 00  lea table(%rip), %rdx
      89 f8                 mov %edi, %eax
      48 63 04 82           movslq (%rdx,%rax,4), %rax
      48 01 d0              add %rdx, %rax
      ff e0                 jmp *%rax
      5b                    1: pop %rbx
      c3                    ret
      50                    2: push %rax
      ff d1                 call *%rcx
      return => code: cfa = sp+24, ra = [cfa-8], bx = [cfa-16]
      0f 0b                 ud2
    .end
    table:
      fffffff9 fffffffb     1b, 2b
  )");
}

TEST(X86JumpTables, EntriesMayBeAddresses) {
  ExpectRulesEvenIfStripped("i686", R"(
      c3                    ret
    .function f
      53                    push %ebx
      3c 01                 cmp $1, %al
      77 0a                 ja 1f
      0f b6 c0              movzbl %al, %eax
      ff 24 85 17 10 00 00  jmp *table(,%eax,4)
      5b                    1: pop %ebx
      c3                    ret
      50                    2: push %eax
      ff d1                 call *%ecx
      return => code: cfa = sp+12, ra = [cfa-4], bx = [cfa-8]
      0f 0b                 ud2
    .end
    table:
      00001010 00001012     1b, 2b
  )");
}

TEST(X86JumpTables, EntriesMayCountFromTheGot) {
  ExpectRulesEvenIfStripped("i686", R"(
    .import puts
      c3                    ret
    .function f
      53                    push %ebx
      83 f8 01              cmp $1, %eax
      77 0f                 ja 1f
      8b 4c 24 08           mov 8(%esp), %ecx
      8b 84 81 1d e0 ff ff  mov table@GOTOFF(%ecx,%eax,4), %eax
      01 c8                 add %ecx, %eax
      ff e0                 jmp *%eax
      5b                    1: pop %ebx
      c3                    ret
      50                    2: push %eax
      ff d1                 call *%ecx
      return => code: cfa = sp+12, ra = [cfa-4], bx = [cfa-8]
      0f 0b                 ud2
    .end
    table:
      ffffe016 ffffe018     1b, 2b
  )");
}

TEST(X86JumpTables, ComparisonOfAnotherRegisterBoundsNothing) {
  const TestProgram program("i686", R"(
      53                    push %ebx
      83 f9 01              cmp $1, %ecx
      77 07                 ja 1f
      ff 24 85 12 10 00 00  jmp *table(,%eax,4)
      5b                    1: pop %ebx
      c3                    ret
      50                    2: push %eax
    pushed:
      0f 0b                 ud2
    table:
      0000100d 0000100f     1b, 2b
  )");
  EXPECT_EQ(program.Ask("pushed"), "none (no-rule)");
}

}  // namespace
}  // namespace truestack
