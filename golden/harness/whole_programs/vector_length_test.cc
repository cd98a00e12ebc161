// On a CPU with SVE, perf adds the vector length to the mask, and unwind tables multiply by it.
#include <gtest/gtest.h>

#include "generators/recorder/recorder.h"
#include "golden/check/grade/score.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr int kVectorGranules = 46;

// The recorder has no such register, so the test adds the value that it has QEMU use.
Tally GradeWith(int vector_bytes, bool records_length) {
  Recorder recorder = Recorder::Prepare({.guest = {.command = {"fixtures/vector_frame"},
                                                   .cpu = "max,sve-default-vector-length=" +
                                                          std::to_string(vector_bytes)},
                                         .skip_loader = true})
                          .value();
  TaskTable tasks(recorder.header(), {}, [](const std::string& text) { ADD_FAILURE() << text; });
  perf::Event event = recorder.header().events.front();
  if (records_length) event.user_registers |= Bit(kVectorGranules);
  Unwinder unwinder;
  Tally tally;
  const auto grade = [&](const perf::Record& record, const TrueStack* truth) {
    RETURN_IF_ERROR(tasks.Apply(record));
    if (truth == nullptr) return absl::OkStatus();
    perf::Sample sample = std::get<perf::Sample>(record.body);
    std::vector<uint64_t> registers;
    for (size_t i = 0; i < sample.registers.size(); ++i) registers.push_back(sample.registers[i]);
    if (records_length) registers.push_back(vector_bytes / 8);
    sample.event = &event;
    sample.registers = perf::Words(registers);
    Stack stack;
    unwinder.Unwind(tasks.Find(record), sample, stack);
    tally.Add(Grade(*truth, stack));
    return absl::OkStatus();
  };
  EXPECT_TRUE(recorder.Run(grade).ok());
  return tally;
}

TEST(VectorLength, LocatesTheFrameAtAnyLength) {
  for (const int bytes : {16, 64}) {
    const Tally tally = GradeWith(bytes, /*records_length=*/true);
    EXPECT_GT(tally.exact(), 0);
    EXPECT_EQ(tally.exact(), tally.graded()) << bytes;
  }
}

TEST(VectorLength, IsNotGuessed) {
  const Tally tally = GradeWith(32, /*records_length=*/false);
  EXPECT_GT(tally.incomplete(), 0);
  EXPECT_FALSE(tally.failed());
}

}  // namespace
}  // namespace truestack
