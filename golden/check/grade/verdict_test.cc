#include "golden/check/grade/verdict.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace truestack {
namespace {

// A negative address is a frame that the unwinder marks as after a gap.
using Addresses = std::vector<int>;

// A negative address follows a switch of stacks.
TrueStack TruthOf(const Addresses& addresses) {
  std::vector<TrueFrame> frames;
  for (const int address : addresses) {
    frames.push_back(
        {.address = static_cast<uint64_t>(std::abs(address)), .follows_switch = address < 0});
  }
  return {TrueFrames(frames)};
}

Stack StackOf(const Addresses& addresses, Stop stop) {
  Stack stack = {.stop = stop};
  for (const int address : addresses)
    stack.frames.push_back(
        {.address = static_cast<uint64_t>(std::abs(address)), .after_gap = address < 0});
  return stack;
}

Verdict GradeOf(const Addresses& addresses, Stop stop, const Addresses& truth = {1, 2, 2, 3}) {
  return Grade(TruthOf(truth), StackOf(addresses, stop));
}

// Tries every alignment of the frames from `frame` on with the true ones from `next` on.
bool Fits(const Addresses& frames, const Addresses& truth, bool may_be_cut, size_t frame = 0,
          size_t next = 0) {
  if (frame == frames.size()) return may_be_cut || next == truth.size();
  for (size_t index = next; index < truth.size() && (index == next || frames[frame] < 0); ++index) {
    if (truth[index] == std::abs(frames[frame]) &&
        Fits(frames, truth, may_be_cut, frame + 1, index + 1))
      return true;
  }
  return false;
}

Verdict GradeByBruteForce(const Addresses& frames, Stop stop, const Addresses& truth) {
  Addresses no_gaps;
  Addresses all_gaps;
  for (const int address : frames) {
    no_gaps.push_back(std::abs(address));
    all_gaps.push_back(-std::abs(address));
  }
  const bool may_be_cut = stop != Stop::kOutermost;
  if (no_gaps == truth) return Verdict::kExact;
  if (Fits(no_gaps, truth, may_be_cut)) return Verdict::kCut;
  if (Fits(frames, truth, may_be_cut)) return Verdict::kGap;
  return Fits(all_gaps, truth, true) ? Verdict::kSilent : Verdict::kWrong;
}

TEST(Grade, IsExactWhenEveryAddressIsTrue) {
  EXPECT_EQ(GradeOf({1, 2, 2, 3}, Stop::kOutermost), Verdict::kExact);
  EXPECT_EQ(GradeOf({1, 2, 2, 3}, Stop::kNoRule), Verdict::kExact);
}

TEST(Grade, LetsAStackEndAtASwitchOrGoOn) {
  const Addresses truth = {1, 2, -3, 4, -5};
  for (const Addresses& whole : {Addresses{1, 2}, {1, 2, 3, 4}, {1, 2, 3, 4, 5}})
    EXPECT_EQ(GradeOf(whole, Stop::kOutermost, truth), Verdict::kExact);
  EXPECT_EQ(GradeOf({1, 2, 3}, Stop::kEndOfDump, truth), Verdict::kExact);
  EXPECT_EQ(GradeOf({1}, Stop::kEndOfDump, truth), Verdict::kCut);
  EXPECT_EQ(GradeOf({1, -3, 4}, Stop::kEndOfChain, truth), Verdict::kGap);
  EXPECT_EQ(GradeOf({1, -4}, Stop::kOutermost, truth), Verdict::kGap);
  EXPECT_EQ(GradeOf({1, -3}, Stop::kOutermost, truth), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, 4}, Stop::kOutermost, truth), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, 2, 3}, Stop::kOutermost, truth), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, 2, 4}, Stop::kEndOfDump, truth), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, 2, 6}, Stop::kEndOfDump, truth), Verdict::kWrong);
}

TEST(Grade, TellsACutFromAGap) {
  EXPECT_EQ(GradeOf({1, 2}, Stop::kEndOfDump), Verdict::kCut);
  EXPECT_EQ(GradeOf({1, 2, -3}, Stop::kEndOfChain), Verdict::kGap);
  EXPECT_EQ(GradeOf({1, 2, -3}, Stop::kOutermost), Verdict::kGap);
  EXPECT_EQ(GradeOf({1, -2}, Stop::kEndOfChain), Verdict::kCut) << "nothing is in the gap";
}

TEST(Grade, IsSilentWhenMissingFramesAreNotAdmitted) {
  EXPECT_EQ(GradeOf({1, 2}, Stop::kOutermost), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, 2, 3}, Stop::kOutermost), Verdict::kSilent);
}

TEST(Grade, IsSilentWhenWhatIsAdmittedIsElsewhere) {
  const Addresses truth = {1, 2, 3, 4, 5};
  EXPECT_EQ(GradeOf({1, 3}, Stop::kEndOfDump, truth), Verdict::kSilent);
  EXPECT_EQ(GradeOf({2, 3}, Stop::kEndOfDump, truth), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, 3, -4, 5}, Stop::kOutermost, truth), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, -3, 5}, Stop::kEndOfChain, truth), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, -3, 4}, Stop::kOutermost, truth), Verdict::kSilent);
}

TEST(Grade, TakesAnyAlignmentOfARecursionThatFitsWhatIsAdmitted) {
  EXPECT_EQ(GradeOf({1, -2, 3}, Stop::kOutermost), Verdict::kGap);
  EXPECT_EQ(GradeOf({1, -2}, Stop::kOutermost, {1, 2, 3, 2}), Verdict::kGap);
  EXPECT_EQ(GradeOf({1, -2, 2, 3}, Stop::kNoRule, {1, 2, 3, 2, 2, 2, 3, 4}), Verdict::kGap);
  EXPECT_EQ(GradeOf({1, -2, 2, 3}, Stop::kNoRule, {1, 2, 2, 4, 2, 3}), Verdict::kSilent);
}

TEST(Grade, IsWrongForAnyFrameThatIsFalseDoubledOrOutOfOrder) {
  for (const Addresses& frames :
       std::vector<Addresses>{{1, 9}, {1, -9}, {1, 2, 2, 2, 3}, {1, 3, 2}, {1, 2, 2, 3, 4}}) {
    EXPECT_EQ(GradeOf(frames, Stop::kEndOfDump), Verdict::kWrong);
  }
}

TEST(Grade, NeverGradesAgainstAGuess) {
  TrueStack guess = TruthOf({1, 2});
  guess.sure = false;
  EXPECT_EQ(Grade(guess, StackOf({9}, Stop::kOutermost)), Verdict::kUngraded);
}

TEST(Grade, AgreesWithTryingEveryAlignment) {
  std::mt19937 random(1);
  std::map<Verdict, int> seen;
  for (int round = 0; round < 100'000; ++round) {
    Addresses truth(1 + random() % 12);
    const int letters = 1 + random() % 3;
    for (int& address : truth) address = 1 + random() % letters;
    Addresses frames;
    for (const int address : truth) {
      if (random() % 4 == 0) continue;
      const int given = random() % 16 == 0 ? 1 + static_cast<int>(random() % 3) : address;
      frames.push_back(random() % 4 == 0 ? -given : given);
    }
    const Stop stop = random() % 2 == 0 ? Stop::kOutermost : Stop::kEndOfDump;
    const auto shown = [&] {
      return testing::PrintToString(std::tuple(frames, NameOf(stop), truth));
    };
    const Verdict verdict = GradeOf(frames, stop, truth);
    ASSERT_EQ(NameOf(verdict), NameOf(GradeByBruteForce(frames, stop, truth))) << shown();
    ++seen[verdict];

    // Blame starts where no alignment goes further.
    while (!Fits(frames, truth, true)) {
      const size_t aligned = AlignAsAdmitted(TruthOf(truth), StackOf(frames, stop)).size();
      frames.pop_back();
      ASSERT_EQ(aligned == frames.size(), Fits(frames, truth, true)) << shown();
    }
  }
  EXPECT_EQ(seen.size(), 5);
  for (const auto& [verdict, count] : seen) EXPECT_GT(count, 1000) << NameOf(verdict);
}

// Trying each start in turn would take 10^11 steps.
TEST(Grade, FindsTheEndOfADeepRecursion) {
  Addresses truth(1'000'000, 2);
  Addresses frames(200'000, 2);
  frames.front() = -2;
  truth.back() = frames.back() = 3;
  EXPECT_EQ(GradeOf(frames, Stop::kEndOfDump, truth), Verdict::kGap);
  truth.end()[-2] = 4;
  EXPECT_EQ(GradeOf(frames, Stop::kEndOfDump, truth), Verdict::kSilent);
}

}  // namespace
}  // namespace truestack
