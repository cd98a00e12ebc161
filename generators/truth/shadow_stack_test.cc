#include "generators/truth/shadow_stack.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A machine with a link register. Functions are 0x1000 apart, and stacks are 1 MiB mappings.
class ShadowStackTest : public testing::Test {
 protected:
  static constexpr uint64_t kTop = 0x8f0000;

  ShadowProcess& Process() {
    process_.mapping_of = [](uint64_t address) {
      return AddressRange{address & ~0xfffffULL, (address | 0xfffff) + 1};
    };
    process_.call_before = [this](uint64_t address) {
      return sites_.contains(address) ? &sites_[address] : nullptr;
    };
    return process_;
  }

  void Call(uint64_t return_address, uint64_t sp) {
    stack_.Call(sites_[return_address], return_address, sp);
  }

  // Outermost first. {0} if the recorder is not sure.
  std::vector<uint64_t> Callers(uint64_t sp) {
    const TrueStack& truth = stack_.Snapshot(1, sp);
    std::vector<uint64_t> callers;
    for (size_t i = truth.frames.size() - 1; i > 0; --i) callers.push_back(truth.frames[i].address);
    return truth.sure ? callers : std::vector<uint64_t>{0};
  }

  std::map<uint64_t, CallSite> sites_;
  ShadowProcess process_;
  ShadowStack stack_{Process(), 0, kTop};
};

TEST_F(ShadowStackTest, ASnapshotRedoesOnlyTheCallsThatChanged) {
  for (uint64_t depth = 1; depth <= 1000; ++depth) Call(0x1000 * depth, kTop - 16 * depth);
  EXPECT_EQ(stack_.Snapshot(1, kTop - 16'016).unchanged, 0U);
  stack_.Jump(0x9000, 0x1000 * 1000, kTop - 16'000);
  Call(0x4242, kTop - 16'000);
  const TrueStack& truth = stack_.Snapshot(2, kTop - 16'016);
  EXPECT_EQ(truth.unchanged, 999U);
  ASSERT_EQ(truth.frames.size(), 1001U);
  EXPECT_EQ(truth.frames[1].address, 0x4242U);
  EXPECT_EQ(truth.frames[2].address, 0x1000U * 999);
}

TEST_F(ShadowStackTest, IsSureAgainOnceAStackIsNoLongerTooDeep) {
  for (uint64_t depth = 1; depth <= 250'001; ++depth) Call(0x1000 * depth, kTop - depth);
  EXPECT_THAT(Callers(kTop - 250'002), ElementsAre(0));
  stack_.Jump(0x9000, uint64_t{0x1000} * 250'001, kTop - 250'001);
  const std::vector<uint64_t> callers = Callers(kTop - 250'001);
  ASSERT_EQ(callers.size(), 250'000U);
  for (uint64_t i = 0; i < callers.size(); ++i) ASSERT_EQ(callers[i], 0x1000 * (i + 1));
}

TEST_F(ShadowStackTest, FollowsRandomCallsTailCallsAndReturns) {
  std::mt19937 random(1);
  std::vector<uint64_t> expected;
  for (int step = 0; step < 2000; ++step) {
    const uint64_t call_sp = kTop - 32 * expected.size();
    const uint64_t somewhere = 0x1000 * (1 + random() % 5);
    const int choice = static_cast<int>(random() % 3);
    if (choice == 0 || expected.empty()) {
      expected.push_back(somewhere + 8);
      Call(somewhere + 8, call_sp - 32);
    } else if (choice == 1) {
      stack_.Jump(0x9000, somewhere, call_sp);
    } else {
      stack_.Jump(0x9000, expected.back(), call_sp);
      expected.pop_back();
    }
    ASSERT_EQ(Callers(kTop - 32 * expected.size()), expected);
  }
}

TEST_F(ShadowStackTest, ABranchToTheReturnAddressOfARecursiveCallIsNoReturn) {
  Call(0x1008, kTop - 32);
  stack_.Jump(0x1000, 0x1008, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, LongjmpFindsItsFunctionEvenWithMoreArgumentsPushed) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 80);  // setjmp
  stack_.Jump(0x9000, 0x2008, kTop - 80);
  Call(0x2020, kTop - 64);
  Call(0x3008, kTop - 200);
  stack_.Jump(0x9000, 0x2008, kTop - 80);
  EXPECT_THAT(Callers(kTop - 80), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, AnExceptionLandsInALiveFunction) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Call(0x3008, kTop - 96);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0)) << "SP is loaded, but control has not moved";
  stack_.Jump(0x9000, 0x2040, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, ACoroutineStartsEmptyAndBothStacksResume) {
  constexpr uint64_t kOther = 0x480000;
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  stack_.Jump(0x9000, 0x5000, kOther);
  EXPECT_THAT(Callers(kOther), IsEmpty());
  Call(0x5008, kOther - 32);
  Call(0x6008, kOther - 64);
  stack_.Jump(0x9000, 0x2008, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
  Call(0x2008, kTop - 64);
  stack_.Jump(0x9000, 0x6008, kOther - 64);
  EXPECT_THAT(Callers(kOther - 64), ElementsAre(0x5008));
}

TEST_F(ShadowStackTest, IsNotSureOfAStackThatWasMoved) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  stack_.Jump(0x9000, 0x2008, 0x480000);
  EXPECT_THAT(Callers(0x480000), ElementsAre(0));
}

TEST_F(ShadowStackTest, ASignalAddsTwoFramesAndTakesThemAwayInTurn) {
  constexpr uint64_t kSignalStack = 0xa80000;
  Call(0x1008, kTop - 32);
  stack_.EnterHandler(0x2004, kTop - 48, 0x7000, kSignalStack);
  EXPECT_THAT(Callers(kSignalStack), ElementsAre(0x1008, 0x2004, 0x7000));
  stack_.Jump(0x3000, 0x7000, kSignalStack);
  EXPECT_THAT(Callers(kSignalStack), ElementsAre(0x1008, 0x2004));
  EXPECT_EQ(stack_.Sigreturn(), 0x2004);
  EXPECT_THAT(Callers(kTop - 48), ElementsAre(0x1008));
}

}  // namespace
}  // namespace truestack
