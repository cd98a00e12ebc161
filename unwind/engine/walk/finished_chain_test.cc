#include "unwind/engine/walk/finished_chain.h"

#include <gtest/gtest.h>

#include <random>
#include <tuple>

namespace truestack {
namespace {

Stack ReadBack(const Stack& stack, bool minus_one, size_t max_entries = 1000) {
  std::vector<uint64_t> chain;
  perf::Sample sample;
  sample.converted = WriteFinishedChain(stack.frames, stack.stop, minus_one, max_entries, chain);
  sample.callchain = perf::Words(chain);
  EXPECT_LE(chain.size(), max_entries);
  for (const uint64_t entry : chain)
    EXPECT_TRUE(entry < perf::kContextLimit || entry == perf::kContextUser);
  Stack read;
  ReadFinishedChain(sample, SplitChain(sample).user, {}, read);
  return read;
}

auto Traits(const Stack& stack) {
  std::vector<std::tuple<uint64_t, bool, bool, bool>> traits;
  traits.reserve(stack.frames.size());
  for (const Frame& frame : stack.frames)
    traits.emplace_back(frame.address, frame.has_address(), frame.is_return_address,
                        frame.after_gap);
  return traits;
}

TEST(FinishedChain, KeepsEveryFrameGapAndStop) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 1000; ++round) {
    Stack stack = {.frames = {{.address = 0x1000}},
                   .stop = static_cast<Stop>(round % (static_cast<int>(Stop::kDepthLimit) + 1))};
    for (uint64_t left = random() % 8; left > 0; --left) {
      const bool is_inferred = random() % 4 == 0;
      stack.frames.push_back({.address = 1 + (random() >> 16),
                              .method = is_inferred ? Method::kInferred : Method::kCfi,
                              .is_return_address = !is_inferred && random() % 4 != 0,
                              .after_gap = is_inferred || random() % 4 == 0});
    }
    const Stack read = ReadBack(stack, random() % 2 == 0);
    ASSERT_EQ(Traits(read), Traits(stack));
    ASSERT_EQ(read.stop, stack.stop);
  }
}

TEST(FinishedChain, SaysWhenARecordHadNoRoom) {
  const Stack stack = {.frames = std::vector<Frame>(20, {.address = 8, .is_return_address = true})};
  EXPECT_TRUE(ReadBack(stack, false, 21).complete());
  const Stack cut = ReadBack(stack, false, 20);
  EXPECT_EQ(cut.frames.size(), 19);
  EXPECT_EQ(cut.stop, Stop::kDepthLimit);
}

TEST(FinishedChain, EndsAtGarbageThatPerfWouldTakeForAMarker) {
  const Stack stack = {.frames = {{.address = 8}, {.address = UINT64_MAX}, {.address = 16}},
                       .stop = Stop::kUnmapped};
  EXPECT_EQ(ReadBack(stack, false).frames.size(), 1);
}

}  // namespace
}  // namespace truestack
