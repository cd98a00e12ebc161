#include "unwind/explain/dump_need.h"

#include <gtest/gtest.h>

namespace truestack {
namespace {

class Estimate : public testing::Test {
 protected:
  perf::Record Sample(int32_t pid, size_t copied = 64) const {
    const Bytes bytes = AsBytes(record_);
    return {pid, pid, 0, perf::Sample{.event = &event_, .stack = bytes.first(copied)}, bytes};
  }

  perf::Event event_ = {.user_stack_size = 64};
  std::string record_ = std::string(64 + 400, '\0');
  DumpEstimator dumps_;
};

TEST_F(Estimate, IsALowerBoundFromOverlappingWalksAlone) {
  dumps_.AddCut(Sample(1), 0x1000, 0x1100);
  dumps_.AddCut(Sample(1), 0x10f0, 0x1200);
  dumps_.AddCut(Sample(1), 0x5000, 0x5080);
  dumps_.AddComplete(Sample(2), 0x6000);
  const DumpNeed need = dumps_.OfAll();
  EXPECT_EQ(need.basis, DumpNeed::kLowerBound);
  EXPECT_EQ(need.bytes, 0x200);
  EXPECT_EQ(need.Recommended(), 65528);
}

TEST_F(Estimate, IsMeasuredToWhereALaterStackOfTheParentEnds) {
  dumps_.Apply({2, 2, 0, perf::Fork{1, 1}});
  dumps_.AddCut(Sample(2), 0x1000, 0x1100);
  dumps_.AddComplete(Sample(1), 0x1408);
  EXPECT_EQ(dumps_.OfAll().basis, DumpNeed::kMeasured);
  EXPECT_EQ(dumps_.OfAll().bytes, 0x408);
  EXPECT_EQ(dumps_.OfAll().Recommended(), 0x600);
}

TEST_F(Estimate, ForgetsTheStackAtExec) {
  dumps_.AddComplete(Sample(1), 0x1408);
  dumps_.Apply({1, 1, 0, perf::Comm{"next", true}});
  dumps_.AddCut(Sample(1), 0x1000, 0x1100);
  EXPECT_EQ(dumps_.OfAll().basis, DumpNeed::kLowerBound);
}

TEST_F(Estimate, IsBoundedByTheMappingAndIgnoresTheNextStack) {
  dumps_.Apply({1, 1, 0, perf::Mmap{.start = 0, .size = 0x3000, .path = "//anon"}});
  dumps_.AddCut(Sample(1), 0x1000, 0x1100);
  dumps_.AddComplete(Sample(1), 0x5000);
  EXPECT_EQ(dumps_.OfAll().basis, DumpNeed::kUpperBound);
  EXPECT_EQ(dumps_.OfAll().bytes, 0x2000);
}

TEST_F(Estimate, SetsApartWhatTheLargestRecordCannotHold) {
  dumps_.AddComplete(Sample(1), 100'000);
  dumps_.AddCut(Sample(1), 100'000 - 65128, 99'000);
  const CutStack deep = dumps_.AddCut(Sample(1), 100'000 - 65136, 99'000);
  EXPECT_EQ(dumps_.OfAll().bytes, 65128);
  EXPECT_EQ(dumps_.OfAll().beyond_limit, 1);
  EXPECT_EQ(dumps_.Of(deep).Recommended(), 0);
}

TEST_F(Estimate, TellsAFullDumpFromACopyThatStopped) {
  EXPECT_TRUE(IsDumpFull(Sample(1)));
  EXPECT_FALSE(IsDumpFull(Sample(1, 56)));
}

}  // namespace
}  // namespace truestack
