// The rules for what compilers, linkers and C libraries write on ppc64le, and its back chain.
#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

TEST(Ppc64leRules, SavesGoThroughR0AndTheRedZone) {
  ExpectRulesEvenIfStripped("ppc64le", R"(
      00000000  .long 0
    .function f
      => code: cfa = r1, ra = link
      7c0802a6  mflr r0
      fbe1fff8  std r31, -8(r1)
      7c7f1b78  mr r31, r3
      f8010010  std r0, 16(r1)
      f821ffd1  stdu r1, -48(r1)
      4e800421  bctrl
      return => code: cfa = r1+48, ra = [cfa+16], r31 = [cfa-8]
      links return => own record, cfa = sp+48
      38210030  addi r1, r1, 48
      => code: cfa = r1, ra = [cfa+16], r31 = undefined
      links => inherited, cfa = sp+0
      e8010010  ld r0, 16(r1)
      ebe1fff8  ld r31, -8(r1)
      7c0803a6  mtlr r0
      links => inherited, ra in lr, cfa = sp+0
      4e800020  blr
  )");
}

TEST(Ppc64leRules, ConditionalReturnAndAFrameWithoutItsReturnAddress) {
  ExpectRules("ppc64le", R"(
    .function f
      4d820020  beqlr
      f821ffe1  stdu r1, -32(r1)
      => code: cfa = r1+32, ra = link
      links => own record, ra not stored, ra in lr, cfa = sp+32
      38210020  addi r1, r1, 32
      4e800020  blr
  )");
}

TEST(Ppc64leRules, FetchingThePcIsNoCall) {
  ExpectRules("ppc64le", R"(
    .function f
      7c0802a6  mflr r0
      429f0005  bcl 20, 31, .+4
      return => follows no call
      => code: cfa = r1, ra = r0
      7d6802a6  mflr r11
      7c0803a6  mtlr r0
      4e800020  blr
  )");
}

TEST(Ppc64leRules, LargeFrameAndAlloca) {
  ExpectRules("ppc64le", R"(
    .function f
      7c0802a6  mflr r0
      fbe1fff8  std r31, -8(r1)
      f8010010  std r0, 16(r1)
      3c00fffe  lis r0, -2
      60008000  ori r0, r0, 0x8000
      7c21016a  stdux r1, r1, r0
      => code: cfa = r1+98304, ra = [cfa+16], r31 = [cfa-8]
      7c3f0b78  mr r31, r1
      e9210000  ld r9, 0(r1)
      7d21196a  stdux r9, r1, r3
      4e800421  bctrl
      return => code: cfa = r31+98304, ra = [cfa+16], r31 = [cfa-8]
      e8210000  ld r1, 0(r1)
      => code: cfa = r1, ra = [cfa+16], r31 = undefined
      e8010010  ld r0, 16(r1)
      ebe1fff8  ld r31, -8(r1)
      7c0803a6  mtlr r0
      4e800020  blr
  )");
}

TEST(Ppc64leRules, RoutinesThatSaveAndRestore) {
  ExpectRules("ppc64le", R"(
    .function f
      7c0802a6  mflr r0
      48000015  bl _savegpr0_31
      return => code: cfa = r1, ra = r0
      f821ffd1  stdu r1, -48(r1)
      4e800421  bctrl
      return => code: cfa = r1+48, ra = [cfa+16], r31 = [cfa-8]
      38210030  addi r1, r1, 48
      48000010  b _restgpr0_31
    .function _savegpr0_31
      fbe1fff8  std r31, -8(r1)
      f8010010  std r0, 16(r1)
      4e800020  blr
    .function _restgpr0_31
      => code: cfa = r1, ra = [cfa+16], r31 = undefined
      e8010010  ld r0, 16(r1)
      ebe1fff8  ld r31, -8(r1)
      7c0803a6  mtlr r0
      4e800020  blr
  )");
}

TEST(Ppc64leRules, CallStubAmongTheCode) {
  ExpectRules("ppc64le", R"(
      => code: cfa = r1, ra = link
      f8410018  std r2, 24(r1)
      3d820001  addis r12, r2, 1
      e98c8058  ld r12, -32680(r12)
      7d8903a6  mtctr r12
      => code: cfa = r1, ra = link
      4e800420  bctr
  )");
}

TEST(Ppc64leRules, StubForLazyBindingAmongTheCode) {
  ExpectRules("ppc64le", R"(
    resolve:
      7c0802a6  mflr r0
      429f0005  bcl 20, 31, .+4
      => code: cfa = r1, ra = r0
      7d6802a6  mflr r11
      7c0803a6  mtlr r0
      e98b0000  ld r12, 0(r11)
      7d8903a6  mtctr r12
      4e800420  bctr
      => code: cfa = r1, ra = link
      4bffffe4  b resolve
  )");
}

TEST(Ppc64leRules, BackChainThatIsAboutToBeStored) {
  ExpectRules("ppc64le", R"(
    .function f
      f821ffd1  stdu r1, -48(r1)
      7f61db78  mr r1, r27
      links => other use
      f8a10000  std r5, 0(r1)
      7fe00008  trap
  )");
}

TEST(Ppc64leRules, SlotInTheRedZoneIsNotTakenToBePopped) {
  ExpectRules("ppc64le", R"(
    .function f
    .cfi_startproc
      7c0802a6  mflr r0
      fbe1fff8  std r31, -8(r1)
      f8010010  std r0, 16(r1)
      f821ffd1  stdu r1, -48(r1)
    .cfi_def_cfa_offset 48
    .cfi_offset link, 16
    .cfi_offset r31, -8
      4e800421  bctrl
      38210030  addi r1, r1, 48
    .cfi_def_cfa_offset 0
      => cfi: cfa = r1, ra = [cfa+16], r31 = [cfa-8]
      e8010010  ld r0, 16(r1)
      ebe1fff8  ld r31, -8(r1)
      7c0803a6  mtlr r0
      4e800020  blr
  )");
}

TEST(Ppc64leRules, LeafsFramePointerStaysLostUntilItIsLoaded) {
  ExpectRules("ppc64le", R"(
    .function f
    .cfi_startproc
      fbe1fff8  std r31, -8(r1)
    .cfi_offset r31, -8
      7c3f0b78  mr r31, r1
      => cfi: cfa = r1, ra = link, r31 = [cfa-8]
      ebe1fff8  ld r31, -8(r1)
      => code: cfa = r1, ra = link
      4e800020  blr
  )");
}

TEST(Ppc64leRules, TableThatRunsAheadOfALatePrologue) {
  ExpectRules("ppc64le", R"(
    .function f
    .cfi_startproc
    .fill 24, 60000000
      7c0802a6  mflr r0
    .cfi_def_cfa_offset 48
    .cfi_offset link, 16
      => code: cfa = r1, ra = r0
      why => to-first-call, early-table
      f8010010  std r0, 16(r1)
      f821ffd1  stdu r1, -48(r1)
      => cfi: cfa = r1+48, ra = [cfa+16]
      4e800421  bctrl
      7fe00008  trap
    .function g
    .cfi_startproc
      7c0802a6  mflr r0
      fbe1fff8  std r31, -8(r1)
      f8010010  std r0, 16(r1)
      f821ffd1  stdu r1, -48(r1)
    .cfi_def_cfa r31, 48
    .cfi_offset link, 16
    .cfi_offset r31, -8
      => code: cfa = r1+48, ra = [cfa+16], r31 = [cfa-8]
      why => prologue, early-table
      7c3f0b78  mr r31, r1
      4e800421  bctrl
      7fe00008  trap
    .function h
    .cfi_startproc
      f821ffd1  stdu r1, -48(r1)
    .cfi_def_cfa_offset 48
    .cfi_offset r30, -16
      => code: cfa = r1+48, ra = link
      fbc10020  std r30, 32(r1)
      7fe00008  trap
  )");
}

constexpr std::string_view kPowerProgram = R"(
  .function start
  .entry
    38000000  li r0, 0
    f821ff81  stdu r1, -128(r1)
    7c0803a6  mtlr r0
    f8010000  std r0, 0(r1)
  leaving_start:
    48000004  b outer
  .function outer
    7c0802a6  mflr r0
    f8010010  std r0, 16(r1)
    f821ffe1  stdu r1, -32(r1)
    48000011  bl main+8
  in_outer:
    7fe00008  trap
  .function main
    3c4c0002  addis r2, r12, 2
    38420000  addi r2, r2, 0
    7c0802a6  mflr r0
    f8010010  std r0, 16(r1)
    f821ffe1  stdu r1, -32(r1)
    48000019  bl middle
  in_main:
    4e800421  bctrl
  after_pointer:
    38210020  addi r1, r1, 32
    e8010010  ld r0, 16(r1)
    7c0803a6  mtlr r0
    4e800020  blr
  .function middle
    7c0802a6  mflr r0
    f8010010  std r0, 16(r1)
    f821ffe1  stdu r1, -32(r1)
    48000015  bl leaf
  in_middle:
    38210020  addi r1, r1, 32
  released:
    e8010010  ld r0, 16(r1)
    7c0803a6  mtlr r0
    4e800020  blr
  .function leaf
    f821ffe1  stdu r1, -32(r1)
  in_frame:
    38210020  addi r1, r1, 32
    4e800020  blr
  .function with_alloca
  .cfi_startproc
  .cfi_def_cfa r31, 32
  .cfi_offset link, 16
    4e800421  bctrl
  in_alloca:
    7fe00008  trap
  .function clone
    38000078  li r0, 120
    44000002  sc
  after_clone:
    2ca30000  cmpdi cr1, r3, 0
    40860014  bne cr1, parent
    7fc903a6  mtctr r30
    4e800421  bctrl
  in_child:
    38000001  li r0, 1
    44000002  sc
  parent:
    4e800020  blr
  .function vdso_trampoline
    38210080  addi r1, r1, 128
  raised:
    380000ac  li r0, 172
    44000002  sc
  .map page [sigpage]
)";

class WalkOnPpc64le : public testing::Test {
 protected:
  std::string Walk(const TestSample& sample) const { return program_.Walk(sample); }

  static constexpr char kMarker[] = "0xfffffffffffffe00";
  const TestProgram program_{"ppc64le", kPowerProgram};
};

TEST_F(WalkOnPpc64le, EndsWhereReturnAddressAndBackChainAreNull) {
  EXPECT_EQ(Walk({.pc = "in_outer", .stack = "sp+32 0*7", .why = "from-entry, end-of-back-chain"}),
            "in_outer; outermost");
  EXPECT_EQ(Walk({.pc = "in_outer", .stack = "sp+32 0*3 sp+64 0*3"}), "in_outer; unmapped");
  EXPECT_EQ(Walk({.pc = "leaving_start", .stack = "0"}), "leaving_start; outermost");
}

TEST_F(WalkOnPpc64le, TakesLrFromTheChainOnlyWhileItHoldsTheCaller) {
  EXPECT_EQ(Walk({.pc = "leaf", .chain = "in_middle in_main in_outer 0"}),
            "leaf, lr in_middle, fp in_main, fp in_outer; outermost");
  EXPECT_EQ(Walk({.pc = "in_middle",
                  .chain = "in_middle in_main in_outer 0",
                  .why = "from-entry, back-chain, end-of-back-chain"}),
            "in_middle, fp in_main, fp in_outer; outermost");
}

TEST_F(WalkOnPpc64le, SkipsTheSlotThatALeafHasNotFilled) {
  EXPECT_EQ(Walk({.pc = "in_frame", .chain = "in_middle after_pointer in_main"}),
            "in_frame, lr in_middle, fp in_main; end-of-chain");
}

TEST_F(WalkOnPpc64le, TrustsTheLinkAfterAnEpilogueOnlyIfItsCalleeCallsTheFunction) {
  EXPECT_EQ(Walk({.pc = "released", .chain = "in_middle in_outer 0"}),
            "released, gap inferred main, fp in_outer; outermost");
  EXPECT_EQ(Walk({.pc = "released",
                  .chain = "in_middle in_middle after_pointer",
                  .why = "from-entry, back-chain, unproven-link"}),
            "released, gap fp after_pointer; end-of-chain");
  EXPECT_EQ(Walk({.pc = "released", .chain = "in_middle in_middle 0"}), "released; end-of-chain");
}

TEST_F(WalkOnPpc64le, StartsOverAtTheMarkerOfASignal) {
  const std::string interrupted = std::string(kMarker) + " leaf in_middle in_main";
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "in_middle " + interrupted}),
            "in_middle, gap fp at leaf, lr in_middle, fp in_main; end-of-chain");
  EXPECT_EQ(Walk({.pc = "page", .chain = interrupted}),
            "page, fp at leaf, lr in_middle, fp in_main; end-of-chain");
  EXPECT_EQ(Walk({.pc = "in_middle", .chain = "in_middle page in_main"}),
            "in_middle, fp at page; end-of-chain");
}

TEST_F(WalkOnPpc64le, FindsTheRegistersOfEachSignalFrame) {
  const std::string registers = " 0 sp+4096 0*30 leaving_start 0*4";
  for (const auto& [pc, words] : {std::pair("vdso_trampoline", "0*45"),
                                  {"raised", "0*29"},
                                  {"page", "0*45"},
                                  {"page+8", "0*47"},
                                  {"page+12", "0*47"}}) {
    EXPECT_EQ(Walk({.pc = pc, .stack = words + registers}),
              std::string(pc) + ", signal at leaving_start; outermost");
  }
}

TEST_F(WalkOnPpc64le, BackChainStandsInForALostFramePointer) {
  EXPECT_EQ(Walk({.pc = "released",
                  .stack = "sp+64 0 in_alloca 0*5 0 0 0",
                  .options = "methods=cfi+code"}),
            "released, code in_alloca; outermost");
}

TEST_F(WalkOnPpc64le, NewThreadHasNoCaller) {
  EXPECT_EQ(Walk({.pc = "after_clone", .registers = "r3=0 link=in_main", .stack = "0"}),
            "after_clone; outermost");
  EXPECT_EQ(Walk({.pc = "after_clone", .registers = "r3=7 link=in_main", .stack = "0"}),
            "after_clone, code in_main; end-of-dump");
  EXPECT_EQ(
      Walk({.pc = "in_child", .registers = "link=in_main", .stack = "0", .why = "thread-entry"}),
      "in_child; outermost");
}

}  // namespace
}  // namespace truestack
