// Walks of a few frames, by stack bytes and by the chain that the kernel wrote.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

class WalkOnX86 : public testing::Test {
 protected:
  std::string Walk(const TestSample& sample) const { return program_.Walk(sample); }

  const TestProgram program_{"x86_64", R"(
    .map jit //anon
    .map missing /missing.so
    .entry
      e8 01 00 00 00        call main
    in_start:
      f4                    hlt
    .function main
      55                    push %rbp
      48 89 e5              mov %rsp, %rbp
      e8 13 00 00 00        call middle
    in_main:
      ff d0                 call *%rax
    after_pointer:
      e8 1c 00 00 00        call no_record
    after_no_record:
      e8 22 00 00 00        call tail_caller
    after_tail_caller:
      e8 29 00 00 00        call has_cold_part
    after_cold:
      c9                    leave
      c3                    ret
    .function middle
      55                    push %rbp
      48 89 e5              mov %rsp, %rbp
      48 29 fc              sub %rdi, %rsp
      e8 02 00 00 00        call leaf
    in_middle:
      c9                    leave
      c3                    ret
    .function leaf
      c3                    ret
    .function other_leaf
      c3                    ret
    .function no_record
      55                    push %rbp
      48 89 fd              mov %rdi, %rbp
      e8 f5 ff ff ff        call leaf
    in_no_record:
      5d                    pop %rbp
      c3                    ret
    .function tail_caller
      55                    push %rbp
      48 89 e5              mov %rsp, %rbp
      e8 ea ff ff ff        call leaf
      5d                    pop %rbp
      eb d9                 jmp middle
    .function has_cold_part
      55                    push %rbp
      48 89 e5              mov %rsp, %rbp
      e8 de ff ff ff        call leaf
      eb 14                 jmp no_rule
    .function recursive
      55                    push %rbp
      48 89 e5              mov %rsp, %rbp
      e8 f7 ff ff ff        call recursive
    in_recursive:
      5d                    pop %rbp
      c3                    ret
    .function restorer
      48 c7 c0 0f 00 00 00  mov $15, %rax
      0f 05                 syscall
    .end
    no_rule:
      0f 0b                 ud2
  )"};
};

TEST_F(WalkOnX86, ReachesTheEntryByRules) {
  EXPECT_EQ(
      Walk(
          {.pc = "leaf", .registers = "bp=sp+16", .stack = "in_middle 0 sp+32 in_main 0 in_start"}),
      "leaf, code in_middle, code in_main, code in_start; outermost");
}

TEST_F(WalkOnX86, SaysWhatItLacks) {
  EXPECT_EQ(Walk({.pc = "leaf", .registers = "bp=sp+8", .stack = "in_middle sp+24 in_main"}),
            "leaf, code in_middle, code in_main; end-of-dump");
  EXPECT_EQ(Walk({.pc = "leaf", .stack = "in_middle 0 in_main"}),
            "leaf, code in_middle; missing-register");
  EXPECT_EQ(Walk({.pc = "leaf", .registers = "bp=sp+8", .stack = "missing+8 0 in_start"}),
            "leaf, code missing+8; missing-file");
  EXPECT_EQ(Walk({.pc = "no_rule", .registers = "bp=sp", .stack = "0 1234"}), "no_rule; no-rule");
}

TEST_F(WalkOnX86, FollowsTheFramePointerThroughCodeThatNothingExplains) {
  EXPECT_EQ(Walk({.pc = "no_rule", .registers = "bp=sp", .stack = "0 in_start"}),
            "no_rule, gap fp in_start; outermost");
  EXPECT_EQ(Walk({.pc = "no_rule",
                  .registers = "bp=sp",
                  .stack = "0 in_start",
                  .options = "methods=cfi+fp"}),
            "no_rule; no-rule");
}

TEST_F(WalkOnX86, ShowsNoFrameThatNoCallMade) {
  EXPECT_EQ(Walk({.pc = "leaf", .stack = "middle+1"}), "leaf; bad-return-address");
  EXPECT_EQ(Walk({.pc = "leaf", .stack = "0x5555"}), "leaf; unmapped");
  EXPECT_EQ(Walk({.pc = "0x5555", .stack = "in_main"}), "0x5555; unmapped");
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "middle+1"}), "in_middle; bad-return-address");
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "0x5555"}), "in_middle; unmapped");
}

TEST_F(WalkOnX86, MustMoveUpTheStack) {
  EXPECT_EQ(Walk({.pc = "in_middle", .registers = "bp=sp", .stack = "sp in_middle"}),
            "in_middle, code in_middle; no-progress");
}

// The context holds bp, sp and ip in its words 15, 20 and 21.
TEST_F(WalkOnX86, CrossesASignalFrameToAnyAddress) {
  EXPECT_EQ(Walk({.pc = "leaf", .stack = "restorer 0*20 sp+184 other_leaf in_start"}),
            "leaf, code at restorer, signal at other_leaf, code in_start; outermost");
  EXPECT_EQ(Walk({.pc = "restorer", .stack = "0*20 sp+176 0x5555"}),
            "restorer, signal at 0x5555; unmapped");
  // The handler ran on a stack of its own.
  EXPECT_EQ(Walk({.pc = "restorer", .stack = "0*20 0x9000 leaf"}),
            "restorer, signal at leaf; end-of-dump");
  EXPECT_EQ(Walk({.pc = "restorer", .stack = "0*10"}), "restorer; end-of-dump");
}

TEST_F(WalkOnX86, LoopOfSignalFramesMeetsTheDepthLimit) {
  EXPECT_EQ(Walk({.pc = "restorer", .stack = "0*20 sp restorer"}),
            "restorer, signal at restorer*19999; depth-limit");
}

TEST_F(WalkOnX86, FollowsTheFramePointerThroughGeneratedCode) {
  EXPECT_EQ(Walk({.pc = "jit", .registers = "bp=sp+8", .stack = "0 0 after_pointer 0 in_start"}),
            "jit, gap fp after_pointer, code in_start; outermost");
  EXPECT_EQ(Walk({.pc = "jit", .stack = "0"}), "jit; missing-register");
  EXPECT_EQ(Walk({.pc = "jit", .registers = "bp=sp-8", .stack = "0"}), "jit; no-frame-pointer");
  EXPECT_EQ(Walk({.pc = "jit", .registers = "bp=sp+64", .stack = "0"}), "jit; end-of-dump");
  EXPECT_EQ(Walk({.pc = "jit", .registers = "bp=sp", .stack = "sp jit+8", .why = "unchecked-link"}),
            "jit, gap fp jit+8; no-frame-pointer");
  EXPECT_EQ(Walk({.pc = "jit", .registers = "bp=sp", .stack = "0 0", .options = "methods=code"}),
            "jit; no-rule");
}

TEST_F(WalkOnX86, FollowsRecordsInTheDumpIfOnlyThatIsAllowed) {
  EXPECT_EQ(Walk({.pc = "in_middle",
                  .registers = "bp=sp",
                  .stack = "sp+16 in_main 0 in_start",
                  .options = "methods=fp"}),
            "in_middle, fp in_main, fp in_start; outermost");
  EXPECT_EQ(Walk({.pc = "in_no_record",
                  .registers = "bp=sp",
                  .stack = "0 in_start",
                  .options = "methods=fp"}),
            "in_no_record; no-rule");
}

TEST_F(WalkOnX86, FollowsAChainOfRecords) {
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "in_main in_start 0x5555"}),
            "in_middle, fp in_main, fp in_start; outermost");
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "in_main"}), "in_middle, fp in_main; end-of-chain");
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "in_main", .max_stack = 2}),
            "in_middle, fp in_main; depth-limit");
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "in_main", .options = "methods=cfi"}),
            "in_middle; no-rule");
  EXPECT_EQ(Walk({.pc = "in_no_record", .chain = "in_start"}), "in_no_record; no-frame-pointer");
}

TEST_F(WalkOnX86, InfersTheCallerThatAChainSkips) {
  EXPECT_EQ(Walk({.pc = "leaf",
                  .chain = "in_main in_start",
                  .why = "program-entry, from-entry, inferred-caller"}),
            "leaf, gap inferred middle, fp in_main, fp in_start; outermost");
  EXPECT_EQ(Walk({.pc = "leaf", .chain = "in_main", .options = "methods=fp"}),
            "leaf, gap fp in_main; end-of-chain");
}

TEST_F(WalkOnX86, MarksAGapWhereItCannotInfer) {
  for (const std::string link : {"after_pointer", "after_tail_caller", "after_cold"})
    EXPECT_EQ(Walk({.pc = "leaf", .chain = link}), "leaf, gap fp " + link + "; end-of-chain");
  // `middle` does not call these.
  for (const std::string pc : {"other_leaf", "no_rule", "jit", "missing"})
    EXPECT_EQ(Walk({.pc = pc, .chain = "in_main"}), pc + ", gap fp in_main; end-of-chain");
}

TEST_F(WalkOnX86, CutsAChainAtALinkWhoseOwnerMakesNoRecord) {
  EXPECT_EQ(
      Walk({.pc = "leaf", .chain = "after_no_record in_start", .why = "from-entry, stale-link"}),
      "leaf; no-frame-pointer");
}

TEST_F(WalkOnX86, CutsAFullChainThatLoops) {
  EXPECT_EQ(Walk({.pc = "in_middle",
                  .chain = "in_main*5",
                  .max_stack = 6,
                  .why = "from-entry, chain-loop"}),
            "in_middle, fp in_main; no-progress");
  EXPECT_EQ(
      Walk({.pc = "in_recursive", .chain = "in_recursive*5", .max_stack = 6, .why = "from-entry"}),
      "in_recursive, fp in_recursive*5; depth-limit");
  // Either call may have led anywhere.
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "after_pointer*5", .max_stack = 6}),
            "in_middle, fp after_pointer*5; depth-limit");
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "after_tail_caller*5", .max_stack = 6}),
            "in_middle, fp after_tail_caller*5; depth-limit");
}

TEST_F(WalkOnX86, ChainLongerThanAnyStackMeetsTheDepthLimit) {
  EXPECT_EQ(Walk({.pc = "in_recursive", .chain = "in_recursive*25000", .max_stack = 30'000}),
            "in_recursive, fp in_recursive*19999; depth-limit");
}

TEST_F(WalkOnX86, KernelFramesComeFirst) {
  EXPECT_EQ(Walk({.pc = "leaf", .stack = "in_start", .kernel = "0x9100 0x9200"}),
            "0x9100, kernel 0x9200, leaf, code in_start; outermost");
  EXPECT_EQ(Walk({.pc = "in_main", .chain = "in_start", .kernel = "0x9100"}),
            "0x9100, in_main, fp in_start; outermost");
  EXPECT_EQ(Walk({.kernel = "0x9100 0x9200"}), "0x9100, kernel 0x9200; no-user-state");
}

TEST_F(WalkOnX86, ChainThatCannotBeCheckedIsShownAsWritten) {
  EXPECT_EQ(Walk({.pc = "leaf", .chain = "in_main 0x5555", .knows_architecture = false}),
            "leaf, gap fp in_main, gap fp 0x5555; unknown-architecture");
  EXPECT_EQ(Walk({.pc = "leaf", .stack = "in_main", .knows_architecture = false}),
            "leaf; unknown-architecture");
  EXPECT_EQ(Walk({.pc = "0x5555", .chain = "in_main"}), "0x5555, gap fp in_main; unmapped");
}

class WalkWithLr : public testing::Test {
 protected:
  std::string Walk(const TestSample& sample) const { return program_.Walk(sample); }

  const TestProgram program_{"aarch64", R"(
    .entry
      94000002  bl main
    in_start:
      d4200000  brk #0
    .function main
      a9bf7bfd  stp x29, x30, [sp, #-16]!
      910003fd  mov x29, sp
      d63f0000  blr x0
    in_main:
      a8c17bfd  ldp x29, x30, [sp], #16
      d65f03c0  ret
    .function f
      a9bf7bfd  stp x29, x30, [sp, #-16]!
    saved:
      910003fd  mov x29, sp
    linked:
      d63f0000  blr x0
    in_f:
      a8c17bfd  ldp x29, x30, [sp], #16
    unlinked:
      d65f03c0  ret
    .function uses_x29
      f81f0ffd  str x29, [sp, #-16]!
      d28000fd  mov x29, #7
    x29_is_lost:
      f84107fd  ldr x29, [sp], #16
      d65f03c0  ret
    .function restorer
      d2801168  mov x8, #139
      d4000001  svc #0
  )"};
};

TEST_F(WalkWithLr, InsertsLrExactlyWhereTheChainSkipsTheCaller) {
  for (const std::string pc : {"f", "saved", "unlinked"}) {
    EXPECT_EQ(Walk({.pc = pc, .registers = "lr=in_main", .chain = "in_start"}),
              pc + ", lr in_main, fp in_start; outermost");
  }
  EXPECT_EQ(Walk({.pc = "linked", .registers = "lr=in_main", .chain = "in_main in_start"}),
            "linked, fp in_main, fp in_start; outermost");
  EXPECT_EQ(Walk({.pc = "in_f", .registers = "lr=in_f", .chain = "in_main in_start"}),
            "in_f, fp in_main, fp in_start; outermost");
}

TEST_F(WalkWithLr, WithoutLrTheCallerIsMissing) {
  EXPECT_EQ(Walk({.pc = "f", .chain = "in_start"}), "f, gap fp in_start; outermost");
  EXPECT_EQ(
      Walk({.pc = "f", .registers = "lr=in_main", .chain = "in_start", .options = "methods=fp"}),
      "f, gap fp in_start; outermost");
  EXPECT_EQ(Walk({.pc = "f", .stack = "0 in_start"}), "f; missing-register");
}

TEST_F(WalkWithLr, StopsAfterLrIfTheFramePointerHoldsSomethingElse) {
  EXPECT_EQ(Walk({.pc = "x29_is_lost", .registers = "lr=in_main", .chain = "in_start"}),
            "x29_is_lost, lr in_main; no-frame-pointer");
}

TEST_F(WalkWithLr, TakesLrAndRecordsFromADump) {
  EXPECT_EQ(Walk({.pc = "saved",
                  .registers = "lr=in_main x29=sp+16",
                  .stack = "sp+16 in_main 0 in_start",
                  .options = "methods=fp+lr"}),
            "saved, lr in_main, fp in_start; outermost");
}

TEST_F(WalkWithLr, RuleMayLeaveSpWhereItIs) {
  EXPECT_EQ(Walk({.pc = "f", .registers = "lr=in_main", .stack = "0 in_start"}),
            "f, code in_main, code in_start; outermost");
}

TEST_F(WalkWithLr, SkipsTheRecordOfASignalFrame) {
  EXPECT_EQ(Walk({.pc = "linked", .chain = "restorer in_f in_main in_start"}),
            "linked, fp at restorer, gap fp in_main, fp in_start; outermost");
  EXPECT_EQ(Walk({.pc = "linked", .chain = "restorer"}), "linked, fp at restorer; end-of-chain");
}

TEST(Walk, WhereRecordsAreRareOnlyALinkThatCanBeCheckedIsTaken) {
  const TestProgram program("armv7", R"(
    .map missing /missing.so
    .function main
      e1a0c00d  mov ip, sp
      e92dd800  push {fp, ip, lr, pc}
      e24cb004  sub fp, ip, #4
      ebfffffb  bl main
    after_direct:
      e12fff33  blx r3
    after_pointer:
      e89da800  ldm sp, {fp, sp, pc}
    .function leaf
      e12fff1e  bx lr
    .end
    no_rule:
      e7f000f0  udf #0
  )");
  EXPECT_EQ(program.Walk({.pc = "leaf", .chain = "after_direct"}),
            "leaf, gap fp after_direct; end-of-chain");
  EXPECT_EQ(program.Walk({.pc = "leaf", .chain = "after_pointer"}), "leaf; no-frame-pointer");
  EXPECT_EQ(program.Walk({.pc = "no_rule", .chain = "after_direct"}), "no_rule; no-frame-pointer");
  // With no file there is nothing to check.
  EXPECT_EQ(program.Walk({.pc = "missing", .chain = "missing+8"}),
            "missing, gap fp missing+8; end-of-chain");
}

TEST(Walk, TakesOneOfTwoRulesIfTheOtherLeadsNowhere) {
  const TestProgram program("x86_64", R"(
    .entry
      ff d0  call *%rax
    first:
      90     nop
      ff d0  call *%rax
    second:
      f4     hlt
      53     push %rbx
      ff e0  jmp *%rax
    handler:
      => either cfa = sp+16, ra = [cfa-8], bx = [cfa-16]; or cfa = sp+8, ra = [cfa-8]
      ff e0  jmp *%rax
  )");
  EXPECT_EQ(program.Walk({.pc = "handler",
                          .stack = "0 first",
                          .why = "program-entry, dispatched-code, only-candidate"}),
            "handler, code first; outermost");
  EXPECT_EQ(program.Walk({.pc = "handler", .stack = "first 0"}), "handler, code first; outermost");
  EXPECT_EQ(program.Walk({.pc = "handler", .stack = "first second"}), "handler; ambiguous-code");
  EXPECT_EQ(program.Walk({.pc = "handler", .stack = "0 0"}), "handler; ambiguous-code");
  // A rule that runs out of stack bytes may be the true one.
  EXPECT_EQ(program.Walk({.pc = "handler", .stack = "first"}), "handler; ambiguous-code");
  EXPECT_EQ(program.Walk({.pc = "handler", .stack = "0"}), "handler; end-of-dump");
}

TEST(Walk, IsMadeAgainWithCheckedRulesIfItGoesAstray) {
  const TestProgram program("x86_64", R"(
    .entry
      ff d0        call *%rax
    in_start:
      f4           hlt
    .function too_small
      .cfi_startproc
      48 83 ec 18  sub $24, %rsp
      .cfi_def_cfa_offset 16
    small:
      ff d0        call *%rax
    in_small:
      0f 0b        ud2
    .function too_large
      .cfi_startproc
      50           push %rax
      .cfi_def_cfa_offset 800
    large:
      ff d0        call *%rax
    in_large:
      0f 0b        ud2
    .function damaged
      .cfi_startproc
      50           push %rax
      .cfi_restore_state
      ff d0        call *%rax
    in_damaged:
      0f 0b        ud2
    .function plain
      50           push %rax
      ff d0        call *%rax
    in_plain:
      0f 0b        ud2
    .function leaf
      c3           ret
  )");
  EXPECT_EQ(program.Walk({.pc = "small",
                          .stack = "0 0 0 in_start",
                          .why = "program-entry, from-entry, whole-function"}),
            "small, code in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "leaf", .stack = "in_small 0 leaf 0 in_start"}),
            "leaf, code in_small, code in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "large", .stack = "0 in_start"}),
            "large, code in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "leaf", .stack = "in_damaged 0 in_start"}),
            "leaf, code in_damaged, code in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "in_damaged", .stack = "0 in_start", .options = "methods=cfi"}),
            "in_damaged; bad-table");
  // Further out, the end of the dump casts no doubt on a table.
  EXPECT_EQ(program.Walk({.pc = "leaf", .stack = "in_plain 0 in_large 0 in_start"}),
            "leaf, code in_plain, code in_large; end-of-dump");
}

TEST(Walk, BelievesOnlyALongFunctionWhoseFrameOutgrowsALargeDump) {
  const auto walk = [](int length, int frame, const char* stack) {
    const std::string listing = fmt::format(R"(
      .entry
        ff d0        call *%rax
      in_start:
        f4           hlt
      .function vast
        .cfi_startproc
        50           push %rax
        .cfi_def_cfa_offset {}
        .fill {}, 90
      late:
        ff d0        call *%rax
        0f 0b        ud2
    )",
                                            frame, length);
    return TestProgram("x86_64", listing).Walk({.pc = "late", .stack = stack});
  };
  const char* large_dump = "0 in_start 0*600";
  EXPECT_EQ(walk(2000, 9000, large_dump), "late; end-of-dump");
  const char* repaired = "late, code in_start; outermost";
  EXPECT_EQ(walk(2000, 9000, "0 in_start"), repaired);
  EXPECT_EQ(walk(200, 9000, large_dump), repaired);
  // As in the i686 loader's string functions, which pop more than their tables have pushed.
  EXPECT_EQ(walk(2000, 0, large_dump), repaired);
}

TEST(Walk, RestoresRegistersThatAnOuterRuleNeeds) {
  const TestProgram program("x86_64", R"(
    .entry
      ff d0     call *%rax
    in_start:
      f4        hlt
    .function outer
      53        push %rbx
      48 89 e3  mov %rsp, %rbx
      48 29 fc  sub %rdi, %rsp
      ff d0     call *%rax
    in_outer:
      0f 0b     ud2
    .function inner
      53        push %rbx
    in_inner:
      0f 0b     ud2
    .function spoils
      31 db     xor %ebx, %ebx
    spoilt:
      0f 0b     ud2
  )");
  EXPECT_EQ(program.Walk({.pc = "in_inner", .stack = "sp+24 in_outer 0 0 in_start"}),
            "in_inner, code in_outer, code in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "spoilt", .registers = "bx=sp+8", .stack = "in_outer 0 in_start"}),
            "spoilt, code in_outer; missing-register");
}

// Each inner frame gives the caller's bp in another way. The outer one finds its CFA by it.
TEST(Walk, RecoversARegisterFromEveryKindOfLocation) {
  const TestProgram program("x86_64", R"(
    .entry
      ff d0  call *%rax
    in_start:
      f4     hlt
      .cfi_startproc
      .cfi_def_cfa bp, 8
      ff d0  call *%rax
    in_outer:
      .cfi_startproc
      .cfi_register bp, bx
    in_bx:
      fc     cld
      .cfi_escape 0x14, 6, 8
    cfa_plus_8:
      fc     cld
      .cfi_escape 0x16, 6, 2, 0x77, 16
    sp_plus_16:
      fc     cld
      .cfi_escape 0x10, 6, 2, 0x77, 0x78
    popped_by_expression:
      fc     cld
      .cfi_def_cfa_offset 16
      .cfi_offset bp, -16
      fc     cld
      .cfi_def_cfa_offset 8
    popped:
      fc     cld
      .cfi_offset bp, -24
    in_red_zone:
      fc     cld
  )");
  const auto walk = [&](const std::string& pc, const std::string& registers) {
    return program.Walk({.pc = pc,
                         .registers = registers,
                         .stack = "in_outer 0 in_start",
                         .options = "methods=cfi"});
  };
  const std::string whole = ", cfi in_outer, cfi in_start; outermost";
  EXPECT_EQ(walk("in_bx", "bp=0 bx=sp+16"), "in_bx" + whole);
  EXPECT_EQ(walk("cfa_plus_8", "bp=0"), "cfa_plus_8" + whole);
  EXPECT_EQ(walk("sp_plus_16", "bp=0"), "sp_plus_16" + whole);
  EXPECT_EQ(walk("popped_by_expression", "bp=sp+16"), "popped_by_expression" + whole);
  EXPECT_EQ(walk("popped", "bp=sp+16"), "popped" + whole);
  EXPECT_EQ(walk("in_red_zone", "bp=sp+16"), "in_red_zone, cfi in_outer; missing-register");
}

// 0x0f defines the CFA as [bp-4], and 0x10 puts bp at [bp].
TEST(Walk, CrossesARealignedFrame) {
  const TestProgram program("i686", R"(
    .entry
      ff d0  call *%eax
    in_start:
      f4     hlt
      .cfi_startproc
      .cfi_escape 0x0f, 3, 0x75, 0x7c, 0x06
      .cfi_escape 0x10, 5, 2, 0x75, 0
      ff d0  call *%eax
    in_main:
      0f 0b  ud2
  )");
  EXPECT_EQ(program.Walk({.pc = "in_main", .registers = "bp=sp+4", .stack = "sp+20 0*3 in_start"}),
            "in_main, cfi in_start; outermost");
  EXPECT_EQ(program.Walk({.pc = "in_main", .registers = "bp=sp+4", .stack = "sp+80 0*3"}),
            "in_main; end-of-dump");
}

TEST(Walk, LinkAfterAGapNeedsACalleeThatCouldOwnIt) {
  const TestProgram program("x86_64", R"(
    .import other
    .plt
    stub:
      ff 25 fa 27 00 00  jmp *other_slot(%rip)
    .text
    .function leaf
      c3              ret
    .function framed
      55              push %rbp
      48 89 e5        mov %rsp, %rbp
      5d              pop %rbp
      c3              ret
    .function to_leaf
      eb f7           jmp leaf
    .function to_framed
      eb f6           jmp framed
    .function frameless
      e8 f7 ff ff ff  call to_leaf
    after_leaf:
      e8 f4 ff ff ff  call to_framed
    after_framed:
      e8 e6 f7 ff ff  call stub
    after_import:
      c3              ret
    .function keeps_record
      55              push %rbp
      48 89 e5        mov %rsp, %rbp
      e8 dc f7 ff ff  call stub
    in_record:
      5d              pop %rbp
      c3              ret
  )");
  const auto walk = [&](const char* link) { return program.Walk({.pc = "leaf", .chain = link}); };
  EXPECT_EQ(walk("after_leaf"), "leaf; no-frame-pointer");
  EXPECT_EQ(walk("after_import"), "leaf; no-frame-pointer");
  EXPECT_EQ(walk("after_framed"), "leaf, gap fp after_framed; end-of-chain");
  EXPECT_EQ(walk("in_record"), "leaf, gap fp in_record; end-of-chain");
}

TEST(Walk, SystemCallThroughTheVdsoOwnsNoRecord) {
  const TestProgram program("i686", R"(
    .function leaf
      c3                    ret
    .function caller
      65 ff 15 10 00 00 00  call *%gs:0x10
    after_kernel:
      65 ff 15 20 00 00 00  call *%gs:0x20
    after_pointer:
      c3                    ret
  )");
  EXPECT_EQ(program.Walk({.pc = "leaf", .chain = "after_kernel"}), "leaf; no-frame-pointer");
  EXPECT_EQ(program.Walk({.pc = "leaf", .chain = "after_pointer"}),
            "leaf, gap fp after_pointer; end-of-chain");
}

}  // namespace
}  // namespace truestack
