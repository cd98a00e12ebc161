// Converts made-up recordings, and compares every byte with one that is laid out as converted.
#include "unwind/convert/convert.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <random>

#include "unwind/elf/test_elf.h"
#include "unwind/io/regular_file.h"
#include "unwind/perf_data/read/tap.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/perf_data/testing/test_recording.h"

namespace truestack {
namespace {

using perf::TestEvent;
using perf::TestFormat;
using perf::TestRecording;

// The attributes, features and records of a recording, as stored, without the converted bits.
class Contents final : public perf::Tap {
 public:
  static std::vector<std::string> Of(const std::string& path) {
    Contents contents;
    const auto reader = perf::Reader::Open(
                            path, [](const std::string&) {}, &contents)
                            .value();
    EXPECT_TRUE(reader->ReadRecords([](const perf::Record&) { return absl::OkStatus(); }).ok());
    return contents.parts_;
  }

  absl::Status OnStart(const ByteReader& /*start*/, const perf::FileLayout* layout) override {
    if (layout == nullptr) return absl::OkStatus();
    for (const auto& [attr, ids] : layout->attrs_and_ids)
      parts_.emplace_back(AsText(attr)) += AsText(ids);
    for (auto [feature, section] : layout->features)
      parts_.emplace_back(std::to_string(feature)) += AsText(section.Rest());
    return absl::OkStatus();
  }

  absl::Status OnRecord(const perf::StoredRecord& record, bool /*is_queued*/,
                        perf::RecordSplitter& source) override {
    std::string& part = parts_.emplace_back(record.was_compressed ? "zstd " : "");
    part += std::to_string(record.type) + ' ' + std::to_string(record.misc & ~perf::kMiscConverted);
    for (Bytes piece = record.bytes.subspan(6); !piece.empty();
         piece = source.NextPayload(record).value()) {
      part += AsText(piece);
    }
    return absl::OkStatus();
  }

 private:
  std::vector<std::string> parts_;
};

absl::Status ConvertFile(const std::string& input, const std::string& output) {
  const auto file = OutputFile::Create(output).value();
  const auto done = Convert({.input = input}, *file, [](const std::string&) {});
  return done.ok() ? file->Publish() : done.status();
}

std::vector<std::string> Converted(const std::string& recording) {
  const std::string output = perf::TestPath("out");
  EXPECT_EQ(ConvertFile(perf::WriteTestFile("in", recording), output), absl::OkStatus());
  return Contents::Of(output);
}

// Two events with a call graph and any other fields, and one without.
std::string MadeUp(const TestFormat& format, uint64_t seed, bool as_converted) {
  constexpr uint64_t kCapture = perf::kSampleRegsUser | perf::kSampleStackUser;
  std::mt19937_64 random(seed);
  std::vector<TestEvent> events;
  for (uint64_t id = 1; id <= 3; ++id) {
    TestEvent event = {.fields = (random() & 0xffffff) | 0x7 | perf::kSampleIdentifier,
                       .read_format = random() & 0x1f,
                       .user_registers = 0x1c0,
                       .id = id};
    event.fields |= id == 1 ? kCapture : uint64_t{perf::kSampleCallchain};
    if (id == 3) event.fields &= ~(perf::kSampleCallchain | perf::kSampleStackUser);
    if (as_converted && id != 3) {
      event.fields = (event.fields & ~kCapture) | perf::kSampleCallchain;
      event.user_registers = 0;
    }
    events.push_back(event);
  }
  TestRecording recording(format, events);
  ByteWriter descriptions = recording.Writer().U32(events.size()).U32(format.attr_size);
  for (const TestEvent& event : events) {
    descriptions.Append(recording.Attr(event).bytes()).U32(1);
    descriptions.Append(recording.String("name").bytes()).U64(event.id);
  }
  recording.AddFeature(6, recording.String("x86_64"));
  recording.AddFeature(12, descriptions);
  recording.AddFeature(200, recording.String("private"));
  if (format.compressed_type != 0)
    recording.AddFeature(27, recording.Writer().U32(0).U32(1).U32(1).U32(5).U32(4096));
  recording.AddRecord(71, 0, recording.Writer().U64(100'000).Zeros(32));
  recording.AddPayload(std::string(100'000, 't'));
  recording.AddRecord(79, 0, recording.Writer().U64(1).U64(2).U64(3));
  for (uint64_t time = 1; time < 60; ++time) {
    if (time % 7 == 0) recording.AddComm("name", time);
    recording.AddSample({.time = time,
                         .ip = 0x1000 + time,
                         .callchain = {perf::kContextUser, 0x1000 + time},
                         .registers = {1, 2, 0x1000 + time},
                         .stack = std::string(random() % 100, 's'),
                         .filler = static_cast<uint32_t>(random() % 4)},
                        random() % events.size());
  }
  return recording.Whole();
}

TEST(Convert, ChangesNothingButCapturesInAnyFormat) {
  for (uint64_t seed = 0; seed < 96; ++seed) {
    const TestFormat format = {.order = seed & 1 ? std::endian::big : std::endian::little,
                               .word_size = seed & 2 ? 4 : 8,
                               .pipe = (seed & 4) != 0,
                               .attr_size = seed & 8 ? 96U : 136U,
                               .compressed_type = std::array{0U, 81U, 83U}[seed / 16 % 3]};
    const std::string converted = MadeUp(format, seed, true);
    const std::vector<std::string> expected = Contents::Of(perf::WriteTestFile("is", converted));
    ASSERT_EQ(Converted(MadeUp(format, seed, false)), expected) << seed;
  }
}

TEST(Convert, MovesTheIndexOfHardwareTraces) {
  TestRecording recording({}, {{.fields = 0x7 | perf::kSampleStackUser}});
  recording.AddFeature(6, recording.String("x86_64"));
  recording.AddSample({.time = 1, .stack = std::string(64, 's')});
  const uint64_t place = recording.Start().size() + recording.Data().size();
  recording.AddRecord(71, 0, recording.Writer().U64(8).Zeros(32));
  recording.AddPayload("12345678");
  recording.AddFeature(18, recording.Writer().U64(1).U64(place).U64(48));
  const std::string index = Converted(recording.Whole())[2];
  const auto file = MappedFile::Open(perf::TestPath("out")).value();
  ByteReader trace = ByteReader(file->bytes()).At(ByteReader(AsBytes(index)).At(2 + 8).U64());
  EXPECT_EQ(trace.U32(), 71);
  EXPECT_EQ(AsText(trace.At(trace.position() + 44).Take(8)), "12345678");
}

constexpr uint64_t kKernel = -128;
constexpr uint64_t kUser = -512;
constexpr uint64_t kDeferred = -640;
constexpr uint64_t kWithChain = 0x7 | perf::kSampleCallchain;

TestRecording On(const std::string& arch, const TestEvent& event, TestFormat format = {}) {
  TestRecording recording(format, {event});
  recording.AddFeature(6, recording.String(arch));
  return recording;
}

void ExpectUnchanged(const TestRecording& recording) {
  const std::vector<std::string> converted = Converted(recording.Whole());
  EXPECT_EQ(converted, Contents::Of(perf::TestPath("in")));
}

std::string ErrorOf(const std::string& recording) {
  return std::string(
      ConvertFile(perf::WriteTestFile("in", recording), perf::TestPath("out")).message());
}

TEST(Convert, CopiesAnEventWhoseStacksItCannotFinish) {
  constexpr int kDeferCallchain = 38;
  constexpr uint64_t kFields = kWithChain | perf::kSampleRegsUser;
  constexpr uint64_t kWithBranches = kFields | perf::kSampleBranchStack;
  for (TestEvent event :
       std::vector<TestEvent>{{.fields = kFields, .flags = {kDeferCallchain}},
                              {.fields = kWithBranches, .branch_sample_type = 1 << 11},
                              {.fields = kWithBranches, .branch_sample_type = 1 << 20},
                              {.fields = kFields | perf::kSampleRead, .read_format = 1 << 5}}) {
    event.user_registers = 1 << 30;
    for (const TestFormat& format : {TestFormat(), {.order = std::endian::big, .pipe = true}}) {
      TestRecording recording = On("aarch64", event, format);
      recording.AddSample({.time = 1, .ip = 8, .callchain = {kDeferred, 77}, .registers = {16}});
      recording.AddKernelRecord(22, 2, recording.Writer().U64(77).U64(2).U64(8).U64(24), 2);
      ExpectUnchanged(recording);
    }
  }
}

TEST(Convert, KeepsAChainWithAMarkerThatItDoesNotFollow) {
  constexpr uint64_t kHypervisor = -32;
  constexpr uint64_t kGuestUser = -2560;
  TestRecording recording = On("x86_64", {.fields = kWithChain});
  for (const std::vector<uint64_t>& chain :
       std::vector<std::vector<uint64_t>>{{kDeferred, 77},
                                          {kKernel, 16, kDeferred, 77},
                                          {kUser, 8, kDeferred, 77},
                                          {kHypervisor, 16, kUser, 8},
                                          {kGuestUser, 16, 24},
                                          {-uint64_t{700}, 16},
                                          {kUser, 8, kUser, 16}}) {
    recording.AddSample({.time = 1, .ip = 8, .callchain = chain});
  }
  ExpectUnchanged(recording);
}

TEST(Convert, KeepsUnknownRecordsFieldsAndFlags) {
  TestRecording recording = On("x86_64", {.fields = kWithChain | uint64_t{1} << 40, .flags = {50}});
  recording.AddRecord(999, 3, recording.Writer().U64(1));
  recording.AddKernelRecord(60, 0, recording.Writer().U64(2), 1);
  recording.AddRecord(9, 2 | 1 << 14,
                      recording.Writer().U64(8).U64(0).U64(2).U64(2).U64(kUser).U64(8).U64(3));
  ExpectUnchanged(recording);
}

TEST(Convert, RefusesToLoseWhatItCannotKeep) {
  const TestEvent with_dump = {.fields = kWithChain | perf::kSampleStackUser};
  TestRecording unknown = On("vax", with_dump);
  unknown.AddSample({.stack = "12345678"});
  EXPECT_THAT(ErrorOf(unknown.Whole()), testing::HasSubstr("its callers would be lost"));

  TestRecording deferred = On("x86_64", with_dump);
  deferred.AddSample({.callchain = {kDeferred, 77}, .stack = "12345678"});
  EXPECT_THAT(ErrorOf(deferred.Whole()), testing::HasSubstr("a deferred callchain"));

  std::filesystem::create_directories(perf::TestPath("with/kcore_dir"));
  const std::string data = perf::WriteTestFile("with/data", On("x86_64", with_dump).Whole());
  EXPECT_THAT(ConvertFile(perf::TestPath("with"), perf::TestPath("out")).ToString(),
              testing::HasSubstr("cannot hold its kcore_dir"));
  EXPECT_EQ(ConvertFile(data, perf::TestPath("out")), absl::OkStatus());

  // The event's ID, which follows the header, becomes a part of it.
  std::string longer = On("x86_64", with_dump).Whole();
  longer[8] += 8;
  EXPECT_THAT(ErrorOf(longer), testing::HasSubstr("header has fields that are newer"));
}

TEST(Convert, KeepsTheTimeThatShowsAFileToHaveChanged) {
  namespace fs = std::filesystem;
  const std::string program = perf::WriteTestFile("program", TestElf(X86_64(), {}));
  struct stat status {};
  ASSERT_EQ(stat(program.c_str(), &status), 0);
  TestRecording recording = On("x86_64", {.fields = kWithChain});
  ByteWriter mmap = recording.Writer().U64(0).U64(0x1000).U64(0x1000).U64(0);
  mmap.U32(major(status.st_dev)).U32(minor(status.st_dev)).U64(status.st_ino).U64(0);
  recording.AddKernelRecord(10, 2, mmap.U32(5).U32(2).CString(program).Align(8), 1);
  recording.AddSample({.time = 2, .ip = 0x1000, .callchain = {kUser, 0x1000}});
  const std::string input = perf::WriteTestFile("in", recording.Whole());
  fs::last_write_time(input, fs::last_write_time(program) - std::chrono::minutes(1));
  ASSERT_EQ(ConvertFile(input, perf::TestPath("out")), absl::OkStatus());
  EXPECT_EQ(perf::ReadPath(perf::TestPath("out")).header.written_at,
            perf::ReadPath(input).header.written_at);
}

TEST(Convert, GivesAWholeFileOrAnErrorWhereverTheInputIsCut) {
  for (const bool pipe : {false, true}) {
    TestRecording recording({.pipe = pipe}, {{.fields = 0x7 | perf::kSampleStackUser}});
    for (uint64_t time = 1; time < 4; ++time) {
      recording.AddSample({.time = time, .ip = time});
      recording.AddRecord(71, 0, recording.Writer().U64(16).Zeros(32));
      recording.AddPayload(std::string(16, 't'));
    }
    const std::string whole = recording.Whole();
    for (size_t size = 0; size <= whole.size(); size += 3) {
      const std::string input = perf::WriteTestFile("in", whole.substr(0, size));
      const perf::Reading before = perf::ReadPath(input);
      ASSERT_EQ(ConvertFile(input, perf::TestPath("out")).ok(), before.error.empty()) << size;
      if (before.sample_ips.empty()) continue;
      const perf::Reading after = perf::ReadPath(perf::TestPath("out"));
      ASSERT_EQ(after.sample_ips, before.sample_ips) << size;
      ASSERT_FALSE(after.is_cut) << size;
    }
  }
}

}  // namespace
}  // namespace truestack
