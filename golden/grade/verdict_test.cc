#include "golden/grade/verdict.h"

#include <gtest/gtest.h>

namespace truestack {
namespace {

// Against the truth 1, 2, 2, 3.
Verdict GradeOf(const std::vector<uint64_t>& addresses, Stop stop, bool sure = true) {
  TrueStack truth = {.sure = sure};
  for (const uint64_t address : {1, 2, 2, 3})
    truth.frames.push_back({address, TrueFrameKind::kReturn});
  Stack stack = {.stop = stop};
  for (const uint64_t address : addresses) stack.frames.push_back({.address = address});
  return Grade(truth, stack);
}

TEST(Grade, IsExactWhenEveryAddressIsTrue) {
  EXPECT_EQ(GradeOf({1, 2, 2, 3}, Stop::kOutermost), Verdict::kExact);
  EXPECT_EQ(GradeOf({1, 2, 2, 3}, Stop::kNoRule), Verdict::kExact);
}

TEST(Grade, TellsACutFromAGap) {
  EXPECT_EQ(GradeOf({1, 2}, Stop::kEndOfDump), Verdict::kCut);
  EXPECT_EQ(GradeOf({1, 2, 3}, Stop::kEndOfChain), Verdict::kGap);
}

TEST(Grade, IsSilentWhenMissingFramesAreNotAdmitted) {
  EXPECT_EQ(GradeOf({1, 2}, Stop::kOutermost), Verdict::kSilent);
  EXPECT_EQ(GradeOf({1, 2, 3}, Stop::kOutermost), Verdict::kSilent);
}

TEST(Grade, IsWrongForAnyFrameThatIsFalseDoubledOrOutOfOrder) {
  for (const std::vector<uint64_t>& frames :
       std::vector<std::vector<uint64_t>>{{1, 9}, {1, 2, 2, 2, 3}, {1, 3, 2}, {1, 2, 2, 3, 4}}) {
    EXPECT_EQ(GradeOf(frames, Stop::kEndOfDump), Verdict::kWrong);
  }
}

TEST(Grade, NeverGradesAgainstAGuess) {
  EXPECT_EQ(GradeOf({9}, Stop::kOutermost, /*sure=*/false), Verdict::kUngraded);
}

}  // namespace
}  // namespace truestack
