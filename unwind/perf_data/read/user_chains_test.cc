// Samples whose chains are not simply in their callchain field.
#include <gmock/gmock.h>

#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/perf_data/testing/test_recording.h"

namespace truestack::perf {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Chain = std::vector<uint64_t>;

constexpr uint64_t kWithChain = 0x27;  // IP, TID, TIME, CALLCHAIN.
constexpr uint64_t kWithBranches = 1 << 11;
constexpr uint64_t kInKernel = -128;
constexpr uint64_t kInUser = -512;
constexpr uint64_t kLater = -640;

std::vector<Chain> ChainsOf(std::string_view recording, Reading* reading = nullptr) {
  std::vector<Chain> chains;
  Reading read = ReadAsFile(recording, [&](const Record& record) {
    const auto* sample = std::get_if<Sample>(&record.body);
    if (sample == nullptr) return;
    Chain& chain = chains.emplace_back();
    for (size_t i = 0; i < sample->callchain.size(); ++i) chain.push_back(sample->callchain[i]);
  });
  if (reading != nullptr) *reading = std::move(read);
  return chains;
}

TestRecording WithDeferredChains(TestFormat format = {}) {
  TestRecording recording(format, {{.fields = kWithChain, .flags = {38, 39}}});
  recording.AddSample({.time = 1, .tid = 1, .callchain = {kInKernel, 11, kLater, 77}});
  recording.AddSample({.time = 2, .tid = 2, .callchain = {kInKernel, 12, kLater, 88}});
  recording.AddSample({.time = 3, .tid = 1, .callchain = {kInKernel, 13, kLater, 77}});
  recording.AddKernelRecord(22, 2, recording.Writer().U64(77).U64(2).U64(5).U64(6), 4);
  return recording;
}

TEST(UserChains, ADeferredChainGoesToEachSampleWithItsCookie) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    Reading reading;
    EXPECT_THAT(ChainsOf(WithDeferredChains({.order = order}).Whole(), &reading),
                ElementsAre(Chain{kInKernel, 11, kInUser, 5, 6},
                            Chain{kInKernel, 13, kInUser, 5, 6}, Chain{kInKernel, 12}));
    EXPECT_THAT(reading.warnings, IsEmpty());
  }
}

TEST(UserChains, ASampleWhoseChainWasLostDoesNotGetTheNext) {
  TestRecording recording = WithDeferredChains();
  recording.AddSample({.time = 5, .tid = 2, .callchain = {kInKernel, 14, kLater, 99}});
  recording.AddKernelRecord(22, 2, recording.Writer().U64(99).U64(1).U64(7), 6);
  const std::vector<Chain> chains = ChainsOf(recording.Whole());
  ASSERT_EQ(chains.size(), 4);
  EXPECT_EQ(chains[2], (Chain{kInKernel, 12}));
  EXPECT_EQ(chains[3], (Chain{kInKernel, 14, kInUser, 7}));
}

TEST(UserChains, CutAtEveryLengthNoChainIsPartial) {
  const std::string whole = WithDeferredChains({.pipe = true}).Whole();
  for (size_t size = 0; size < whole.size(); ++size) {
    for (const Chain& chain : ChainsOf(whole.substr(0, size))) EXPECT_EQ(chain.size(), 2) << size;
  }
}

TEST(UserChains, TheBranchStackReplacesWhatFollowsThePc) {
  TestRecording recording({},
                          {{.fields = kWithChain | kWithBranches, .branch_sample_type = 1 << 11}});
  ByteWriter body = recording.Writer().U64(11).U64(1).U64(1);
  body.U64(5).U64(kInKernel).U64(11).U64(kInUser).U64(20).U64(999);
  body.U64(2).U64(30).U64(19).U64(0).U64(40).U64(29).U64(0);
  recording.AddRecord(9, 1, body);
  EXPECT_THAT(ChainsOf(recording.Whole()), ElementsAre(Chain{kInKernel, 11, kInUser, 20, 30, 40}));
}

TEST(UserChains, AnOffCpuSampleIsInsideItsRawField) {
  constexpr uint64_t kWithRaw = 0x407;
  TestRecording recording({}, {{.config = 10, .fields = kWithRaw}});
  ByteWriter names = recording.Writer().U32(1).U32(128);
  names.Append(recording.Attr({.config = 10, .fields = kWithRaw}).bytes()).U32(1);
  recording.AddFeature(12, names.Append(recording.String("offcpu-time").bytes()).U64(100));
  ByteWriter body = recording.Writer().U64(11).U32(1).U32(1).U64(1).U32(60);
  body.U32(8).U32(9).U64(5000).U64(3).U64(kInUser).U64(20).U64(30).U64(0).U32(0);
  recording.AddRecord(9, 1, body);
  EXPECT_THAT(ChainsOf(recording.Whole()), ElementsAre(Chain{kInUser, 20, 30}));
  ReadAsFile(recording.Whole(), [](const Record& record) {
    EXPECT_EQ(record.tid, 9);
    EXPECT_EQ(std::get<Sample>(record.body).period, 5000);
  });
}

TEST(SampleFields, OneMemberOfAGroupGivesAllOfThemBranchCounters) {
  constexpr uint64_t kFields = 0x7 | kWithBranches | 1 << 12 | 1 << 16;
  TestRecording recording(
      {}, {{.fields = kFields, .user_registers = 1},
           {.fields = kFields, .branch_sample_type = 1 << 19, .user_registers = 1, .id = 101}});
  recording.AddFeature(
      17, recording.Writer().U32(1).Append(recording.String("g").bytes()).U32(0).U32(2));
  ByteWriter body = recording.Writer().U64(100).U64(11).U64(1).U64(1);
  recording.AddRecord(9, 2, body.U64(1).Zeros(24).U64(0xc0).U64(2).U64(42));
  Chain registers;
  ReadAsFile(recording.Whole(), [&](const Record& record) {
    registers.push_back(std::get<Sample>(record.body).registers[0]);
  });
  EXPECT_THAT(registers, ElementsAre(42));
}

TEST(SampleFields, AnUnknownOneIsNamed) {
  TestRecording recording(
      {}, {{.fields = 0x7 | kWithBranches | 1 << 27, .branch_sample_type = 1 << 25}});
  recording.AddSample({});
  EXPECT_THAT(ReadAsFile(recording.Whole()).warnings,
              ElementsAre(HasSubstr("bit 25 of branch_sample_type, bit 27 of sample_type")));
}

}  // namespace
}  // namespace truestack::perf
