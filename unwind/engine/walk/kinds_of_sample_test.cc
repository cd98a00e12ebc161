// Samples that are not a timer's plain view of a running function.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

class KindsOfSample : public testing::Test {
 protected:
  std::string Walk(const TestSample& sample) const { return program_.Walk(sample); }

  const TestProgram program_{"x86_64", R"(
    .entry
      e8 01 00 00 00  call main
    in_start:
      f4              hlt
    .function main
      55              push %rbp
      48 89 e5        mov %rsp, %rbp
      e8 04 00 00 00  call work
    in_main:
      ff d0           call *%rax
    after_pointer:
      c9              leave
      c3              ret
    .function work
      55              push %rbp
      48 89 e5        mov %rsp, %rbp
    in_work:
      c9              leave
      c3              ret
  )"};
};

TEST_F(KindsOfSample, AUprobeAtAnEntryHasItsCallerInTheChain) {
  EXPECT_EQ(Walk({.pc = "work",
                  .chain = "in_main in_start",
                  .event = TestSample::kUprobe,
                  .why = "program-entry, from-entry, probe-at-entry"}),
            "work, fp in_main, fp in_start; outermost");
}

TEST_F(KindsOfSample, ABranchStackHasTheCallsThemselves) {
  EXPECT_EQ(
      Walk({.pc = "in_work", .chain = "in_main-5 in_start-5", .event = TestSample::kBranchStack}),
      "in_work, lbr in_main, lbr in_start; outermost");
  EXPECT_EQ(Walk({.pc = "in_work", .chain = "main in_start-5", .event = TestSample::kBranchStack}),
            "in_work; bad-return-address");
}

TEST_F(KindsOfSample, PerfInjectTakesOneOffEachReturnAddress) {
  EXPECT_EQ(
      Walk({.pc = "in_work", .chain = "in_main-1 in_start-1", .event = TestSample::kUnwoundByPerf}),
      "in_work, converted in_main, converted in_start; outermost");
  EXPECT_EQ(
      Walk({.pc = "in_work", .chain = "in_main in_start", .event = TestSample::kUnwoundByPerf}),
      "in_work, fp in_main, fp in_start; outermost");
}

TEST_F(KindsOfSample, ACallThroughANullPointerHasItsCaller) {
  EXPECT_EQ(Walk({.pc = "0",
                  .registers = "bp=sp+8",
                  .stack = "after_pointer 0 in_start",
                  .why = "program-entry, from-entry, null-call"}),
            "0x0, code after_pointer, code in_start; outermost");
  EXPECT_EQ(Walk({.pc = "0", .registers = "bp=sp+8", .stack = "in_main 0 in_start"}),
            "0x0; unmapped");
}

TEST_F(KindsOfSample, MarkersDoNotCountTowardsTheChainsLimit) {
  const TestSample sample = {.pc = "in_work", .chain = "in_main", .kernel = "0xffffffff81000000"};
  const auto stop_with = [&](int limit) {
    TestSample limited = sample;
    limited.max_stack = limit;
    const std::string text = Walk(limited);
    return text.substr(text.find("; ") + 2);
  };
  EXPECT_EQ(stop_with(3), "depth-limit");
  EXPECT_EQ(stop_with(4), "end-of-chain");
}

TEST_F(KindsOfSample, AKernelsChainMayRepeatItsMarker) {
  EXPECT_EQ(
      Walk({.kernel =
                "0xc000000000000010 0xc000000000000020 0xffffffffffffff80 0xc000000000000030"}),
      "0xc000000000000010, kernel 0xc000000000000020, kernel at 0xc000000000000030; no-user-state");
}

TEST(SignedAddresses, AreStrippedWhateverTheKernelsWidth) {
  const TestProgram program("aarch64", R"(
    .entry
      94000002  bl leaf
    in_start:
      d4200000  brk #0
    .function leaf
      d65f03c0  ret
  )");
  for (const char* signature : {"0x7f8000000000", "0x7c0000000000", "0x7f800000000000"}) {
    EXPECT_EQ(
        program.Walk(
            {.pc = "leaf", .registers = std::string("lr=in_start+") + signature, .stack = "0"}),
        "leaf, code in_start; outermost");
  }
}

TEST(ChainOnArm, DoesNotCrossAGapIntoGeneratedCode) {
  const TestProgram program("armv7", R"(
    .map jit //anon
    .function leaf
      e12fff1e  bx lr
  )");
  EXPECT_EQ(program.Walk({.pc = "leaf", .chain = "jit+8"}), "leaf; no-frame-pointer");
}

TEST(ChainOnPower, InfersNoFunctionThatEndsInATailCall) {
  const TestProgram program("ppc64le", R"(
    .entry
      48000011  bl wrapper+8
    in_start:
      7fe00008  trap
    .function wrapper
      60000000  nop
      60000000  nop
      48000004  b worker
    .function worker
      7c0802a6  mflr r0
      f8010010  std r0, 16(r1)
      f821ffe1  stdu r1, -32(r1)
      48000009  bl leaf
      7fe00008  trap
    .function leaf
      38000000  li r0, 0
      7c0803a6  mtlr r0
    lost:
      7fe00008  trap
  )");
  EXPECT_EQ(program.Walk({.pc = "lost", .chain = "0 in_start"}).find("inferred"),
            std::string::npos);
}

TEST(FastSystemCall, GivesTheFramePointerBack) {
  ExpectRules("i686", R"(
    .function __kernel_vsyscall
      51     push %ecx
      52     push %edx
      55     push %ebp
      89 e5  mov %esp, %ebp
      0f 34  sysenter
      cd 80  int $0x80
      links => inherited, cfa = sp+16
      5d     pop %ebp
      5a     pop %edx
      59     pop %ecx
      c3     ret
  )");
}

}  // namespace
}  // namespace truestack
