// The rules for what compilers, linkers and C libraries write on s390x.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(S390xRules, PrologueAndEpilogue) {
  ExpectRules("s390x", R"(
    .function f
      => code: cfa = r15, ra = r14
      078e            ber %r14
      ebdf f068 0024  stmg %r13, %r15, 104(%r15)
      => code: cfa = r15, ra = [cfa+112], r13 = [cfa+104]
      e3f0 ff60 ff71  lay %r15, -160(%r15)
      0de1            basr %r14, %r1
      return => code: cfa = r15+160, ra = [cfa+112], r13 = [cfa+104]
      ebdf f108 0004  lmg %r13, %r15, 264(%r15)
      return => follows no call
      07fe            br %r14
  )");
}

TEST(S390xRules, EpilogueLoadsTheCallersSp) {
  ExpectRules("s390x", R"(
      => code: cfa = [r15+280], ra = [r15+272]
      ebef f110 0004  lmg %r14, %r15, 272(%r15)
      => code: cfa = r15, ra = r14
      07f1            br %r1
  )");
}

TEST(S390xRules, LeafKeepsRegistersInFloatingPointOnes) {
  ExpectRules("s390x", R"(
    .function f
      b3c1 002b       ldgr %f2, %r11
      b3c1 000f       ldgr %f0, %r15
      e3f0 ff58 ff71  lay %r15, -168(%r15)
      a7b9 0000       lghi %r11, 0
      => code: cfa = r15+168, ra = r14, r11 = fp2
      b3cd 00b2       lgdr %r11, %f2
    .end
      => code: cfa = fp0, ra = r14
      b3cd 00f0       lgdr %r15, %f0
      07fe            br %r14
  )");
}

TEST(S390xRules, LiteralPoolIsLeaptOver) {
  ExpectRules("s390x", R"(
    .function f
      a7fb ff60       aghi %r15, -160
      a755 0004       bras %r5, .+8
      return => follows no call
      a7fb 0008       .long 0xa7fb0008
      => code: cfa = r15+160, ra = r14
      a7fb 00a0       aghi %r15, 160
      07fe            br %r14
  )");
}

TEST(S390xRules, TableThatLeavesOutTheEpilogue) {
  ExpectRules("s390x", R"(
    .function f
    .cfi_startproc
      ebef f070 0024  stmg %r14, %r15, 112(%r15)
    .cfi_offset r14, -48
    .cfi_offset r15, -40
      a7fb ff60       aghi %r15, -160
    .cfi_def_cfa_offset 320
      0de1            basr %r14, %r1
      => cfi: cfa = r15+160, ra = [cfa+112]
      ebef f110 0004  lmg %r14, %r15, 272(%r15)
      => code: cfa = r15, ra = r14
      07fe            br %r14
  )");
}

TEST(S390xRules, NewThreadHasNoCaller) {
  for (const char* call : {"0a78  svc 120", "a719 0078  lghi %r1, 120\n0a00  svc 0",
                           "a719 01b3  lghi %r1, 435\n0a00  svc 0"}) {
    const TestProgram program("s390x", std::string(".function clone\n") + call + R"(
      after_clone:
        b902 0022       ltgr %r2, %r2
        a784 0003       je .+6
        07fe            br %r14
    )");
    EXPECT_EQ(program.Walk({.pc = "after_clone", .registers = "r2=0", .stack = "0"}),
              "after_clone; outermost");
  }
}

TEST(S390xRules, SetcontextMayBeEnteredWithAStaleLr) {
  const TestProgram program("s390x", R"(
    .function resume
      .cfi_startproc
      b904 0012       lgr %r1, %r2
      0aaf            svc rt_sigprocmask
    masked:
      why => table, resumes-context
      eb0f 1038 0004  lmg %r0, %r15, 56(%r1)
      07fe            br %r14
    .function returns
      .cfi_startproc
      why => table
      0aaf            svc rt_sigprocmask
      07fe            br %r14
    .function start
      .cfi_startproc
      .cfi_undefined r14
      c0e5 ffff fff7  brasl %r14, resume
    by_name:
      0de7            basr %r14, %r7
    stale:
      07f9            br %r9
  )");
  EXPECT_EQ(program.Walk({.pc = "resume", .registers = "r14=by_name", .stack = "0"}),
            "resume, cfi by_name; outermost");
  EXPECT_EQ(program.Walk({.pc = "resume", .registers = "r14=stale", .stack = "0"}),
            "resume; switching-stacks");
}

}  // namespace
}  // namespace truestack
