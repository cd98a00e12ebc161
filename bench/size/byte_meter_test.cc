#include "bench/size/byte_meter.h"

#include <gtest/gtest.h>

#include <random>

namespace truestack {
namespace {

TEST(CompressedSize, ScalesItsStretchesToWhatTheWholeWouldTake) {
  constexpr size_t kRecordSize = 4096;
  constexpr size_t kRandomBytes = 128;
  constexpr uint64_t kRecords = 16 << 10;
  std::mt19937_64 random(1);
  CompressedSize whole;
  CompressedSize scaled;
  uint64_t passed_over = 0;
  for (uint64_t index = 0; index < kRecords; ++index) {
    ByteWriter record;
    while (record.size() < kRandomBytes) record.U64(random());
    record.Zeros(kRecordSize - kRandomBytes);
    const CompressedSize::Part part = CompressedSize::PartAt(index * kRecordSize);
    passed_over += part == CompressedSize::kBetween ? 1 : 0;
    whole.Add(CompressedSize::kStart, kRecordSize, record.bytes());
    scaled.Add(part, kRecordSize, record.bytes());
  }
  EXPECT_GT(passed_over, kRecords / 2);
  const auto measured = static_cast<double>(whole.Finish());
  EXPECT_NEAR(measured / (kRecords * kRandomBytes), 1.1, 0.1);
  EXPECT_NEAR(static_cast<double>(scaled.Finish()) / measured, 1, 0.01);
}

}  // namespace

}  // namespace truestack
