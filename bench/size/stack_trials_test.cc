#include "bench/size/stack_trials.h"

#include <gtest/gtest.h>

namespace truestack {
namespace {

constexpr Frame kLeaf = {.address = 0x10};
constexpr Frame kCaller = {.address = 0x28, .method = Method::kCfi, .is_return_address = true};
constexpr Frame kInferred = {.address = 0x28, .method = Method::kInferred, .after_gap = true};
constexpr Frame kAfterGap = {
    .address = 0x28, .method = Method::kFramePointer, .is_return_address = true, .after_gap = true};

// A function that calls itself, so that every caller has one address.
std::vector<Outcome> OutcomesOf(const std::vector<Frame>& frames) {
  const TrueStack truth = {{{0x10, TrueFrameKind::kStopped},
                            {0x28, TrueFrameKind::kReturn},
                            {0x28, TrueFrameKind::kReturn}}};
  return {CompareWithTruth({frames}, truth),
          CompareWithFullest({frames}, {{kLeaf, kCaller, kCaller}})};
}

TEST(Accuracy, CountsALeafCallerThatHasItsAddress) {
  for (const Outcome& outcome : OutcomesOf({kLeaf, kCaller})) EXPECT_TRUE(outcome.has_leaf_caller);
  for (const Outcome& outcome : OutcomesOf({kLeaf, kAfterGap, kCaller}))
    EXPECT_TRUE(outcome.has_leaf_caller);
}

TEST(Accuracy, CountsNoInferredFrame) {
  for (const Outcome& outcome : OutcomesOf({kLeaf, kInferred, kCaller})) {
    EXPECT_FALSE(outcome.has_leaf_caller);
    EXPECT_EQ(outcome.frames, 2);
  }
  const Stack inferred = {{kLeaf, kInferred}};
  EXPECT_FALSE(CompareWithFullest(inferred, inferred).has_leaf_caller);
}

TEST(Accuracy, TakesNoOuterCallerForTheLeafs) {
  for (const Outcome& outcome : OutcomesOf({kLeaf, kAfterGap}))
    EXPECT_FALSE(outcome.has_leaf_caller);
}

}  // namespace

}  // namespace truestack
