// Converts made-up recordings, and compares every byte with one that is laid out as converted.
#include "unwind/convert/convert.h"

#include <gtest/gtest.h>

#include <random>

#include "unwind/perf_data/tap.h"
#include "unwind/perf_data/test_reading.h"
#include "unwind/perf_data/test_recording.h"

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
                         .registers = {1, 2, 3},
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
  recording.AddSample({.time = 1, .stack = std::string(64, 's')});
  const uint64_t place = recording.Start().size() + recording.Data().size();
  recording.AddRecord(71, 0, recording.Writer().U64(8).Zeros(32));
  recording.AddPayload("12345678");
  recording.AddFeature(18, recording.Writer().U64(1).U64(place).U64(48));
  const std::string index = Converted(recording.Whole())[1];
  const auto file = MappedFile::Open(perf::TestPath("out")).value();
  ByteReader trace = ByteReader(file->bytes()).At(ByteReader(AsBytes(index)).At(2 + 8).U64());
  EXPECT_EQ(trace.U32(), 71);
  EXPECT_EQ(AsText(trace.At(trace.position() + 44).Take(8)), "12345678");
}

TEST(Convert, GivesAWholeFileOrAnErrorWhereverTheInputIsCut) {
  for (const bool pipe : {false, true}) {
    TestRecording recording({.pipe = pipe}, {{.fields = 0x7 | perf::kSampleStackUser}});
    for (uint64_t time = 1; time < 4; ++time) {
      recording.AddSample({.time = time, .ip = time, .stack = "12345678"});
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
