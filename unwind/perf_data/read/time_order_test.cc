#include "unwind/perf_data/read/time_order.h"

#include <gmock/gmock.h>

namespace truestack::perf {
namespace {

std::string Drain(TimeOrder& order) {
  std::string text;
  for (; order.is_ready(); order.Pop()) text += AsText(order.bytes());
  return text;
}

TEST(TimeOrder, ARoundReleasesWhatTheOneBeforeItCovered) {
  TimeOrder order({.records = 100, .copied_bytes = 1 << 20});
  order.Add(5, AsBytes("b"), true);
  order.EndRound();
  EXPECT_EQ(Drain(order), "");
  order.Add(6, AsBytes("d"), true);
  order.Add(5, AsBytes("c"), false);
  order.Add(4, AsBytes("a"), true);
  order.EndRound();
  EXPECT_EQ(Drain(order), "abc");
  order.Finish();
  EXPECT_EQ(Drain(order), "d");
}

TEST(TimeOrder, ARecordWithNoTimeStaysAheadOfTheNext) {
  TimeOrder order({.records = 100, .copied_bytes = 0});
  order.Add(9, AsBytes("d"), false);
  order.Add(std::nullopt, AsBytes("b"), false);
  order.Add(5, AsBytes("c"), false);
  order.Add(1, AsBytes("a"), false);
  order.Add(std::nullopt, AsBytes("e"), false);
  order.Finish();
  EXPECT_EQ(Drain(order), "abcde");
}

TEST(TimeOrder, HoldsNoMoreThanItsLimitsWhenNoRoundEnds) {
  constexpr size_t kSize = 10'000;
  for (const TimeOrder::Limits limits : {TimeOrder::Limits{100, SIZE_MAX}, {10'000, 100 * kSize}}) {
    TimeOrder order(limits);
    uint64_t released = 0;
    for (uint64_t added = 0; added < 2000; ++added) {
      const uint64_t time = added ^ 7;  // Each run of eight is backwards.
      order.Add(time, AsBytes(std::string(kSize, static_cast<char>(time))), true);
      for (; order.is_ready(); order.Pop(), ++released) {
        ASSERT_EQ(order.time(), released);
        ASSERT_EQ(AsText(order.bytes()), std::string(kSize, static_cast<char>(released)));
      }
      ASSERT_LE(added - released, 100);
    }
  }
}

}  // namespace
}  // namespace truestack::perf
