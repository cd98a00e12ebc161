#include "generators/truth/shadow_stack.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Functions are 0x1000 apart, and stacks are in mappings of 1 MiB. Each call leaves its return
// address just below its SP, as x86 does, or as a callee would with a link register.
template <uint64_t kPushed>
class Thread : public testing::Test, private ThreadProbe {
 protected:
  static constexpr uint64_t kTop = 0x8f0000;
  static constexpr uint64_t kOther = 0x480000;

  bool IsInMemory(uint64_t address, AddressRange memory) const override {
    return std::any_of(words_.lower_bound(memory.start), words_.lower_bound(memory.end),
                       [&](const auto& word) { return word.second == address; });
  }
  bool IsInRegister(uint64_t address) const override { return address == in_register_; }
  uint64_t CodeAddressAt(uint64_t sp) const override {
    return words_.contains(sp) ? words_.at(sp) : 0;
  }

  ShadowProcess& Process() {
    process_.mapping_of = [](uint64_t address) {
      return AddressRange{address & ~0xfffffULL, (address | 0xfffff) + 1};
    };
    process_.is_code = [](uint64_t address) { return address >= 0x1000; };
    process_.call_before = [this](uint64_t address) {
      return calls_.contains(address) ? &calls_[address] : nullptr;
    };
    process_.refute = [this](std::span<const SampleRange> ranges) {
      for (auto [sample, end] : ranges) {
        while (sample < end) refuted_.push_back(sample++);
      }
    };
    return process_;
  }

  // `sp` is as it was before the call.
  void Call(uint64_t return_address, uint64_t sp) {
    words_[sp - 8] = return_address;
    stack_.Call(calls_[return_address], return_address, sp - kPushed);
  }
  void Jump(uint64_t from, uint64_t to, uint64_t sp, uint64_t lr = 0) {
    stack_.Jump({jumps_[from], from, to, sp, lr});
  }
  void Return(uint64_t from, uint64_t to, uint64_t sp) {
    stack_.Jump({jumps_[from], from, to, sp, kPushed == 0 ? to : 0, /*is_return=*/true});
  }
  void Copy(AddressRange from, uint64_t to) {
    for (uint64_t at = from.start; at < from.end; at += 8)
      words_[to + at - from.start] = CodeAddressAt(at);
  }

  // Takes the next sample. Outermost first, and {0} if the recorder is not sure.
  std::vector<uint64_t> Callers(uint64_t sp) {
    const TrueStack& truth = stack_.Snapshot(1, sp);
    stack_.NoteSample(samples_++);
    std::vector<uint64_t> callers;
    for (size_t i = truth.frames.size() - 1; i > 0; --i) callers.push_back(truth.frames[i].address);
    return truth.sure ? callers : std::vector<uint64_t>{0};
  }

  // Innermost first.
  std::vector<uint64_t> PastSwitch(uint64_t sp) {
    const TrueFrames& frames = stack_.Snapshot(1, sp).frames;
    std::vector<uint64_t> addresses;
    for (const TrueFrame& frame : frames.all().subspan(frames.size()))
      addresses.push_back(frame.address);
    return addresses;
  }

  std::map<uint64_t, uint64_t> words_;
  uint64_t in_register_ = 0;
  std::map<uint64_t, ControlSite> calls_;
  std::map<uint64_t, ControlSite> jumps_;
  uint64_t samples_ = 0;
  std::vector<uint64_t> refuted_;
  ShadowProcess process_;
  ShadowStack stack_{Process(), *this, kPushed, kTop};
};

using ShadowStackTest = Thread<0>;
using ShadowStackOnX86 = Thread<8>;

// As glibc 2.41 does on aarch64, with a stack that is in the same mapping.
TEST_F(ShadowStackTest, ACoroutineMayStartRightAfterSetcontext) {
  const uint64_t coroutine_sp = kTop - 0x40000;
  Call(0x7004, kTop);
  Call(0x1004, kTop - 16);
  Jump(0x5000, 0x2000, kTop - 16, 0x5008);
  EXPECT_THAT(Callers(kTop - 16), ElementsAre(0x7004, 0x1004));
  stack_.ExpectSwitch(kTop - 16);
  Jump(0x2100, 0x2110, coroutine_sp);
  Call(0x2118, coroutine_sp);
  EXPECT_THAT(Callers(coroutine_sp), ElementsAre(0x2118));
  Call(0x3004, coroutine_sp - 16);
  Jump(0x2080, 0x20f0, kTop - 16, 0x5008);
  Jump(0x2100, 0x5008, kTop - 16, 0x5008);
  EXPECT_THAT(Callers(kTop - 16), ElementsAre(0x7004, 0x1004));
  Return(0x5010, 0x1004, kTop - 16);
  EXPECT_THAT(Callers(kTop - 16), ElementsAre(0x7004));
  EXPECT_THAT(refuted_, IsEmpty());
}

TEST_F(ShadowStackTest, ASnapshotRedoesOnlyTheCallsThatChanged) {
  for (uint64_t depth = 1; depth <= 1000; ++depth) Call(0x1000 * depth, kTop - 16 * depth);
  EXPECT_EQ(stack_.Snapshot(1, kTop - 16'016).unchanged, 0U);
  Jump(0x9000, 0x1000 * 1000, kTop - 16'000);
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
  Jump(0x9000, uint64_t{0x1000} * 250'001, kTop - 250'001);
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
      Jump(0x9000, somewhere, call_sp, /*lr=*/expected.back());
    } else {
      Jump(0x9000, expected.back(), call_sp);
      expected.pop_back();
    }
    ASSERT_EQ(Callers(kTop - 32 * expected.size()), expected);
  }
}

TEST_F(ShadowStackTest, ABranchToTheReturnAddressOfARecursiveCallIsNoReturn) {
  Call(0x1008, kTop - 32);
  Jump(0x1000, 0x1008, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, LongjmpFindsItsFunctionEvenWithMoreArgumentsPushed) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 80);  // setjmp
  Jump(0x9000, 0x2008, kTop - 80);
  Call(0x2020, kTop - 64);
  Call(0x3008, kTop - 200);
  Jump(0x9000, 0x2008, kTop - 80);
  EXPECT_THAT(Callers(kTop - 80), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, AnExceptionLandsInALiveFunction) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Call(0x3008, kTop - 96);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0)) << "SP is loaded, but control has not moved";
  Jump(0x9000, 0x2040, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, ACoroutineStartsEmptyAndBothStacksResume) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Jump(0x9000, 0x5000, kOther);
  EXPECT_THAT(Callers(kOther), IsEmpty());
  Call(0x5008, kOther - 32);
  Call(0x6008, kOther - 64);
  Jump(0x9000, 0x2008, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
  Call(0x2008, kTop - 64);
  Jump(0x9000, 0x6008, kOther - 64);
  EXPECT_THAT(Callers(kOther - 64), ElementsAre(0x5008));
}

TEST_F(ShadowStackTest, IsNotSureOfAStackThatItHasNeverSeen) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Jump(0x9000, 0x2008, kOther);
  EXPECT_THAT(Callers(kOther), ElementsAre(0));
}

TEST_F(ShadowStackTest, APlantedReturnAddressLiesPastTheSwitch) {
  Call(0x1008, kTop - 32);
  Jump(0x9000, 0x5000, kOther, /*lr=*/0x7004);
  EXPECT_THAT(Callers(kOther), IsEmpty());
  EXPECT_THAT(PastSwitch(kOther), ElementsAre(0x7004));
  Return(0x5010, 0x7004, kOther);
  EXPECT_THAT(PastSwitch(kOther), IsEmpty());
  EXPECT_THAT(refuted_, IsEmpty());
}

TEST_F(ShadowStackTest, ACallOnAnotherStackHasItsCallersPastTheSwitch) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  EXPECT_THAT(Callers(kOther), ElementsAre(0)) << "SP is loaded, but control has not moved";
  Call(0x3008, kOther);
  EXPECT_THAT(Callers(kOther - 16), ElementsAre(0x3008));
  EXPECT_THAT(PastSwitch(kOther - 16), ElementsAre(0x2008, 0x1008));
  Return(0x4000, 0x3008, kOther);
  Call(0x3018, kTop - 80);
  EXPECT_THAT(Callers(kTop - 80), ElementsAre(0x1008, 0x2008, 0x3018));
  EXPECT_THAT(PastSwitch(kTop - 80), IsEmpty());
}

// As Go does it: each wait calls the scheduler on the thread's own stack, which never returns.
class Goroutines : public ShadowStackTest {
 protected:
  static constexpr uint64_t kSchedule = 0xa000;

  Goroutines() {
    Call(0x1008, kTop - 32);
    Run(0x5000, kOther);
    Call(0x5008, kOther - 32);
    Call(0x6008, kOther - 64);
    Wait(kOther - 96);
  }

  void Wait(uint64_t sp) {
    Call(0x8008, sp);
    Call(0x9008, kTop - 32);
  }
  void Run(uint64_t pc, uint64_t sp) {
    Call(0xb008, kTop - 128);
    Jump(kSchedule, pc, sp);
  }
};

TEST_F(Goroutines, ANewOneHasNoCallersEvenInTheSchedulersMapping) {
  EXPECT_THAT(Callers(kTop - 48), ElementsAre(0x9008));
  Run(0xc000, kTop - 0x8000);
  EXPECT_THAT(Callers(kTop - 0x8000), IsEmpty());
  Wait(kTop - 0x8020);
  Run(0x8008, kOther - 96);
  EXPECT_THAT(Callers(kOther - 96), ElementsAre(0x5008, 0x6008));
}

TEST_F(Goroutines, AStackKeepsItsCallsWhenItIsCopied) {
  Copy({kOther - 96, kOther}, 0x340000);
  Run(0x8008, 0x340000);
  EXPECT_THAT(Callers(0x340000), ElementsAre(0x5008, 0x6008));
  Return(0x8010, 0x6008, 0x340020);
  EXPECT_THAT(Callers(0x340020), ElementsAre(0x5008));
  EXPECT_THAT(refuted_, IsEmpty());
}

TEST_F(Goroutines, ANearlyFullOneMayLieRightAboveTheSchedulersStack) {
  constexpr uint64_t kAbove = kTop + 0x2000;
  Run(0xc000, kAbove);
  Call(0xc008, kAbove - 32);
  Call(0x6008, kTop + 0x3a0);
  Wait(kTop + 0x380);
  EXPECT_THAT(Callers(kTop - 48), ElementsAre(0x9008));
  EXPECT_THAT(PastSwitch(kTop - 48), ElementsAre(0x8008, 0x6008, 0xc008));
  Copy({kTop + 0x380, kAbove}, 0x340000);
  Run(0x8008, 0x340000);
  EXPECT_THAT(Callers(0x340000), ElementsAre(0xc008, 0x6008));
}

TEST_F(Goroutines, ARoutineThatMaySwitchStaysOnTheSchedulersStack) {
  Call(0x7008, kTop - 40);
  Call(0x9008, kTop - 48);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x9008, 0x7008, 0x9008));
}

TEST_F(Goroutines, ACopyIsToldFromOthersThatWaitAtTheSamePlace) {
  constexpr uint64_t kSecond = kOther + 0x2000;
  Run(0xc000, kSecond);
  Call(0xc008, kSecond - 32);
  Call(0x6008, kSecond - 64);
  Wait(kSecond - 96);
  Copy({kOther - 96, kOther}, 0x340000);
  Copy({kSecond - 96, kSecond}, kOther - 96);
  Run(0x8008, kOther - 96);
  EXPECT_THAT(Callers(kOther - 96), ElementsAre(0xc008, 0x6008));
  Wait(kOther - 96);
  Run(0x8008, 0x340000);
  EXPECT_THAT(Callers(0x340000), ElementsAre(0x5008, 0x6008));
}

TEST_F(Goroutines, ARecoveryLandsInTheStackThatCalledTheScheduler) {
  Run(0x6040, kOther - 64);
  EXPECT_THAT(Callers(kOther - 64), ElementsAre(0x5008));
}

TEST_F(ShadowStackOnX86, AFunctionMayBeEnteredOnTopOfAParkedStack) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Jump(0x9000, 0x5000, kOther);
  Call(0x5008, kOther - 32);
  Jump(0x9800, 0x6000, kTop - 72);
  EXPECT_THAT(Callers(kTop - 72), ElementsAre(0x1008, 0x2008));
}

TEST_F(ShadowStackTest, AFunctionOnTopOfAParkedStackMayLieJustPastItsReturnAddress) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Jump(0x9000, 0x5000, kOther);
  Call(0x5008, kOther - 32);
  Jump(0x9800, 0x2020, kTop - 64, /*lr=*/0x2008);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008, 0x2008));
}

TEST_F(ShadowStackOnX86, ACallIsLiveWhileItsReturnAddressIsInARegister) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  in_register_ = 0x2008;
  Jump(0x3000, 0x4000, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008, 0x2008));
  words_[kTop - 56] = 0x2008;  // It has dropped two arguments.
  in_register_ = 0;
  Jump(0x4000, 0x5000, kTop - 56);
  EXPECT_THAT(Callers(kTop - 56), ElementsAre(0x1008, 0x2008));
  Return(0x5000, 0x2008, kTop - 48);
  EXPECT_THAT(Callers(kTop - 48), ElementsAre(0x1008));
  EXPECT_THAT(refuted_, IsEmpty());
}

TEST_F(ShadowStackOnX86, AReturnToAFrameThatWasDroppedRefutesTheSamplesWithoutIt) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Callers(kTop - 72);
  Jump(0x3000, 0x3010, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
  Return(0x3020, 0x2008, kTop - 64);
  EXPECT_THAT(refuted_, ElementsAre(1));
}

TEST_F(ShadowStackOnX86, AReturnElsewhereRefutesTheSamplesSinceItsAddressWasLastSeen) {
  Call(0x1008, kTop - 32);
  Callers(kTop - 48);
  Call(0x2008, kTop - 64);
  Call(0x3008, kTop - 96);
  Callers(kTop - 104);
  Return(0x4000, 0x3008, kTop - 96);
  Call(0x3018, kTop - 96);
  words_[kTop - 72] = 0x7000;
  Callers(kTop - 104);
  Return(0x4000, 0x3018, kTop - 96);
  Callers(kTop - 96);
  Return(0x3020, 0x7000, kTop - 64);
  EXPECT_THAT(refuted_, ElementsAre(2, 3));
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, AReturnElsewhereIsSeenWithALinkRegisterToo) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Callers(kTop - 64);
  Return(0x3000, 0x7000, kTop - 64);
  EXPECT_THAT(refuted_, ElementsAre(0));
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, ACallThatWasOnlyAJumpIsRefutedByTheReturnPastIt) {
  Call(0x1008, kTop - 32);
  Callers(kTop - 64);
  Call(0x2008, kTop - 64);
  Callers(kTop - 64);
  Return(0x2040, 0x1008, kTop - 32);
  EXPECT_THAT(refuted_, ElementsAre(1));
  EXPECT_THAT(Callers(kTop - 32), IsEmpty());
}

TEST_F(ShadowStackTest, ACallWhoseReturnAddressIsThrownAwayWasOnlyAJump) {
  Call(0x1008, kTop - 32);
  Callers(kTop - 64);
  Call(0x2008, kTop - 64);
  Call(0x3008, kTop - 64);
  Callers(kTop - 256);
  in_register_ = 0x3008;
  Jump(0x4000, 0x5000, kTop - 64, /*lr=*/0x4004);
  EXPECT_THAT(refuted_, IsEmpty());
  in_register_ = 0;
  Jump(0x5000, 0x6000, kTop - 64, /*lr=*/0x4004);
  EXPECT_THAT(refuted_, ElementsAre(1));
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, AFunctionMayMakeATailCallInItsCallersName) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Call(0x3008, kTop - 80);
  Jump(0x4000, 0x4010, kTop - 64, /*lr=*/0x2008);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008, 0x2008));
}

TEST_F(ShadowStackTest, AThrowEndsACallEvenIfItRestoresLr) {
  for (const uint64_t depth : {1, 2, 3, 4}) Call(0x1000 * depth + 8, kTop - 32 * depth);
  Jump(0x9000, 0x2040, kTop - 64, /*lr=*/0x2008);
  Jump(0x2044, 0x2060, kTop - 64, /*lr=*/0x2008);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, AThrowFromTheCalleeOfTheEndedCallIsNoTailCall) {
  for (const uint64_t depth : {1, 2, 3}) Call(0x1000 * depth + 8, kTop - 32 * depth);
  Jump(0x9000, 0x2040, kTop - 64, /*lr=*/0x2008);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, AThrowThatLandsAfterItsCallRefutesNothing) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Callers(kTop - 64);
  Return(0x9000, 0x1008, kTop - 32);
  EXPECT_THAT(refuted_, IsEmpty());
  EXPECT_THAT(Callers(kTop - 32), IsEmpty());
}

TEST_F(ShadowStackTest, AFirstFunctionThatReturnsToACallHadCallers) {
  calls_[0x6008];
  Jump(0x9000, 0x5000, kOther);
  Callers(kOther);
  Return(0x5010, 0x6008, kOther);
  EXPECT_THAT(refuted_, ElementsAre(0));
  EXPECT_THAT(Callers(kOther), ElementsAre(0));
}

TEST_F(ShadowStackTest, ACallByAnotherLinkRegisterMayReturnWithAFrameMade) {
  Call(0x1008, kTop - 32);
  stack_.Call(calls_[0x2004], 0x2004, kTop - 32, /*has_own_link=*/true);
  EXPECT_THAT(Callers(kTop - 48), ElementsAre(0x1008, 0x2004));
  Jump(0x3000, 0x2004, kTop - 48);
  EXPECT_THAT(Callers(kTop - 48), ElementsAre(0x1008));
}

TEST_F(ShadowStackOnX86, AFunctionMayReturnWithAFrameMadeForItsCaller) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 32 - 8);
  Return(0x3000, 0x2008, kTop - 128);
  EXPECT_THAT(Callers(kTop - 128), ElementsAre(0x1008));
}

TEST_F(ShadowStackOnX86, AFrameThatAThrowEndedMayBeRebuiltByHand) {
  Call(0x1008, kTop - 32);
  Call(0x2008, kTop - 64);
  Call(0x3008, kTop - 96);
  Jump(0x9000, 0x5000, kTop - 64);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008));
  Jump(0x5010, 0x6000, kTop - 72);
  EXPECT_THAT(Callers(kTop - 72), ElementsAre(0x1008, 0x2008));
}

TEST_F(ShadowStackTest, AHandlerMayMakeTheInterruptedCodeCallAFunction) {
  Call(0x1008, kTop - 32);
  stack_.EnterHandler({0x2004, kTop - 48, kOther + 64, kOther + 72}, 0x7000, kOther);
  words_ = {{kOther + 64, 0x2004}, {kOther + 72, kTop - 64}};
  EXPECT_THAT(Callers(kOther), ElementsAre(0)) << "it will not return to what it interrupted";
  Return(0x3000, 0x7000, kOther);
  stack_.Redirect(stack_.Sigreturn().value_or(TrueFrame{}), 0x4000, kTop - 64, /*lr=*/0x2004);
  EXPECT_THAT(Callers(kTop - 64), ElementsAre(0x1008, 0x2004));
  Jump(0x4010, 0x2004, kTop - 48);
  EXPECT_THAT(Callers(kTop - 48), ElementsAre(0x1008));
}

TEST_F(ShadowStackTest, AHandlersChangeCountsAfterAnotherSignalHasComeAndGone) {
  constexpr uint64_t kInner = kOther - 1024;
  words_ = {
      {kOther + 64, 0x2004}, {kOther + 72, kTop}, {kInner + 64, 0x3000}, {kInner + 72, kOther}};
  stack_.EnterHandler({0x2004, kTop, kOther + 64, kOther + 72}, 0x7000, kOther);
  stack_.EnterHandler({0x3000, kOther, kInner + 64, kInner + 72}, 0x7000, kInner);
  Jump(0x3000, 0x7000, kInner);
  stack_.Sigreturn();
  EXPECT_THAT(Callers(kOther), ElementsAre(0x2004, 0x7000));
  words_[kOther + 72] -= 8;
  EXPECT_THAT(Callers(kOther), ElementsAre(0));
}

TEST_F(ShadowStackTest, ASignalAddsTwoFramesAndTakesThemAwayInTurn) {
  constexpr uint64_t kSignalStack = 0xa80000;
  Call(0x1008, kTop - 32);
  words_ = {{kSignalStack + 64, 0x2004}, {kSignalStack + 72, kTop - 48}};
  stack_.EnterHandler({0x2004, kTop - 48, kSignalStack + 64, kSignalStack + 72}, 0x7000,
                      kSignalStack);
  EXPECT_THAT(Callers(kSignalStack), ElementsAre(0x1008, 0x2004, 0x7000));
  Jump(0x3000, 0x7000, kSignalStack);
  EXPECT_THAT(Callers(kSignalStack), ElementsAre(0x1008, 0x2004));
  EXPECT_EQ(stack_.Sigreturn().value_or(TrueFrame{}).address, 0x2004);
  EXPECT_THAT(Callers(kTop - 48), ElementsAre(0x1008));
}

}  // namespace
}  // namespace truestack
