// What the reader makes of files that are cut, damaged or something else.
#include <gmock/gmock.h>

#include <filesystem>
#include <numeric>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/perf_data/testing/test_recording.h"

namespace truestack::perf {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr size_t kSamples = 6;

// Each sample has a round, and so a compressed record, of its own.
TestRecording Recording(TestFormat format, size_t samples = kSamples) {
  TestRecording recording(format, {{.fields = kSampleIp | kSampleTime | kSampleCallchain}});
  recording.AddFeature(6, recording.String("armv7l"));
  for (uint64_t i = 0; i < samples; ++i) {
    if (i > 0) recording.EndRound();
    recording.AddSample({.time = i + 1, .ip = i, .callchain = {i, i}});
  }
  return recording;
}

std::vector<uint64_t> FirstIps(size_t count) {
  std::vector<uint64_t> ips(count);
  std::iota(ips.begin(), ips.end(), 0);
  return ips;
}

std::string Patched(std::string bytes, size_t offset, uint64_t value) {
  return bytes.replace(offset, 8, AsText(ByteWriter().U64(value).bytes()));
}

class EveryFormat : public testing::TestWithParam<std::tuple<bool, bool, uint32_t>> {
 protected:
  const TestFormat format_ = {
      .order = std::get<0>(GetParam()) ? std::endian::big : std::endian::little,
      .pipe = std::get<1>(GetParam()),
      .compressed_type = std::get<2>(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(BadInput, EveryFormat,
                         testing::Combine(testing::Bool(), testing::Bool(),
                                          testing::Values(0, 81, 83)));

TEST_P(EveryFormat, CutAtEveryLengthGivesEveryWholeSample) {
  const std::string whole = Recording(format_).Whole();
  const size_t data_begin = Recording(format_).Start().size();
  const size_t events_end = format_.pipe ? 16 + 8 + format_.attr_size + 8 : data_begin;
  std::vector<size_t> sample_ends;
  std::set<size_t> boundaries = {events_end, data_begin};
  for (size_t count = 1; count <= kSamples; ++count) {
    sample_ends.push_back(data_begin + Recording(format_, count).Data().size());
    boundaries.insert({sample_ends.back(), sample_ends.back() + 8});
  }
  const size_t padding = format_.compressed_type == 83 ? 7 : 0;
  const auto samples_within = [&](size_t length) -> size_t {
    return std::ranges::upper_bound(sample_ends, length) - sample_ends.begin();
  };

  for (size_t length = 0; length < whole.size() && !HasFailure(); ++length) {
    SCOPED_TRACE("length " + std::to_string(length));
    for (const auto read : {ReadAsFile, ReadThroughPipe}) {
      const Reading reading = read(std::string_view(whole).substr(0, length), nullptr);
      if (length < events_end) {
        EXPECT_THAT(reading.error, ContainsRegex("(perf.data|<stdin>): offset [0-9]+: [a-z]"));
        EXPECT_THAT(reading.warnings, IsEmpty());
        continue;
      }
      EXPECT_EQ(reading.error, "");
      EXPECT_GE(reading.sample_ips.size(), samples_within(length));
      EXPECT_LE(reading.sample_ips.size(), samples_within(length + padding));
      EXPECT_EQ(reading.sample_ips, FirstIps(reading.sample_ips.size()));
      // Nothing marks the end of a pipe, so a cut between two records cannot be seen.
      const bool is_visible = !format_.pipe || !boundaries.contains(length);
      EXPECT_EQ(reading.warnings.size(), is_visible ? 1 : 0);
      EXPECT_EQ(reading.is_cut, is_visible && length < sample_ends.back());
    }
  }
}

TEST_P(EveryFormat, RandomDamageEndsInSamplesOrInOneLine) {
  const std::string whole = Recording(format_).Whole();
  std::mt19937 random(1);
  size_t errors = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string damaged = whole;
    for (int i = 0; i <= trial % 4; ++i)
      damaged[random() % damaged.size()] = static_cast<char>(random());
    const Reading reading = ReadAsFile(damaged);
    if (reading.error.empty()) continue;
    ++errors;
    EXPECT_THAT(reading.error, testing::MatchesRegex("[^\n]*perf.data: offset [0-9]+: [^\n]+"));
  }
  EXPECT_GT(errors, 0);
}

TEST(BadInput, NamesTheFileTheOffsetAndTheCause) {
  const std::string good = Recording({}).Whole();
  const std::pair<std::string, std::string> cases[] = {
      {"", "offset 0: the file is empty"},
      {"#!/bin/sh\n", "offset 0: not a perf.data file"},
      {Patched(good, 8, 50), "offset 8: the header has the impossible size 50"},
      {Patched(good, 16, 0), "offset 16: an event has the impossible size 0"},
      {Patched(good, 32, 0), "offset 24: no event is declared"},
      {Patched(good, 32, UINT64_MAX), "offset 24: the events lie past the end of the file"},
      {Patched(good, 40, 0), "offset 40: the data starts inside the header"},
      {Patched(good, 40, UINT64_MAX), "offset 40: the data starts past the end of the file"},
      {Patched(good, 248, UINT64_MAX), "offset 112: an event's IDs lie past the end of the file"},
      {Patched(good, 256, 9), "offset 256: a record has the impossible size 0"},
  };
  for (const auto& [contents, cause] : cases) {
    EXPECT_EQ(ReadAsFile(contents).error, TestPath("perf.data") + ": " + cause);
  }
}

TEST(BadInput, NamesAPackedFormatAndTheCommandThatUnpacksIt) {
  const std::tuple<std::string, std::string, std::string> formats[] = {
      {"\x1f\x8b\x08", "gzip", ".gz"},
      {"\xfd"
       "7zXZ",
       "xz", ".xz"},
      {"(\xb5/\xfd", "zstd", ".zst"}};
  const std::string plain = TestPath("perf.data");
  for (const auto& [magic, program, suffix] : formats) {
    const std::string bytes = magic + std::string(100, 'x');
    EXPECT_EQ(ReadPath(WriteTestFile("perf.data" + suffix, bytes)).error,
              absl::StrCat(plain, suffix, ": packed with ", program, "; unpack it with `", program,
                           " -dc ", plain, suffix, " > ", plain, "`"));
    EXPECT_THAT(ReadAsFile(bytes).error, EndsWith("perf.data > " + plain + ".unpacked`"));
    EXPECT_EQ(ReadThroughPipe(bytes).error, absl::StrCat("<stdin>: packed with ", program,
                                                         "; pipe it through `", program, " -dc`"));
    EXPECT_THAT(ReadPath(WriteTestFile("my run.tar" + suffix, bytes)).error,
                EndsWith("`tar xf '" + TestPath("my run.tar") + suffix + "'`"));
  }
}

TEST(BadInput, RefusesWhatIsNoRecording) {
  std::filesystem::create_directory(TestPath("empty"));
  EXPECT_THAT(ReadPath(TestPath("empty")).error, HasSubstr("no file named data"));
  EXPECT_THAT(ReadPath(TestPath("absent")).error, EndsWith("absent: No such file or directory"));
  EXPECT_EQ(ReadPath("/dev/null").error, "/dev/null: not a regular file or a pipe");
}

TEST(BadInput, RefusesEventsThatCannotBeToldApart) {
  const TestRecording recording({}, {{.fields = kSampleIp}, {.fields = kSampleTime}});
  EXPECT_THAT(ReadAsFile(recording.Whole()).error, HasSubstr("no ID to tell them apart"));
}

TEST(BadInput, RefusesWhatIsPastALimit) {
  const auto error_after = [](int count, uint32_t type, const ByteWriter& body) {
    TestRecording recording({.pipe = true});
    for (; count > 0; --count) recording.AddRecord(type, 0, body);
    return ReadAsFile(recording.Whole()).error;
  };
  EXPECT_THAT(error_after(1 << 14, kRecordAttr, TestRecording().Attr({})),
              EndsWith("more than 16384 events"));
  EXPECT_THAT(error_after(263, kRecordAttr, TestRecording().Attr({}).Zeros(64'000)),
              EndsWith("more than 2097152 event IDs"));
  constexpr uint8_t kWindowOf256MiB = (28 - 10) << 3;
  EXPECT_THAT(error_after(1, kRecordCompressed,
                          ByteWriter().U32(0xfd2fb528).U8(0).U8(kWindowOf256MiB).Zeros(10)),
              EndsWith("a window of more than 128 MiB"));
}

TEST(BadInput, GivesTheSamplesBeforeADamagedRecord) {
  TestRecording recording = Recording({});
  recording.AddRecord(9, 2, recording.Writer().U64(1).U64(1).U64(UINT64_MAX / 8 + 1));
  const Reading reading = ReadAsFile(recording.Whole());
  EXPECT_EQ(reading.sample_ips, FirstIps(kSamples));
  EXPECT_THAT(reading.error, HasSubstr("a record of type 9 does not hold"));
}

TEST(BadInput, AKilledRecordingGivesEverySampleAndOneWarning) {
  const TestRecording recording = Recording({});
  const std::string killed = Patched(recording.Start(), 48, 0) + recording.Data();
  const Reading reading = ReadAsFile(killed);
  EXPECT_EQ(reading.error, "");
  EXPECT_EQ(reading.sample_ips, FirstIps(kSamples));
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("cut short")));

  const Reading after_power_loss = ReadAsFile(killed + std::string(100, '\0'));
  EXPECT_EQ(after_power_loss.error, "");
  EXPECT_EQ(after_power_loss.sample_ips, FirstIps(kSamples));
}

TEST(BadInput, ARecordingWithNoRecordsIsNotTakenForAKilledOne) {
  const Reading reading = ReadAsFile(Recording({}, 0).Whole());
  EXPECT_THAT(reading.warnings, IsEmpty());
  EXPECT_EQ(reading.header.arch, "armv7l");
}

}  // namespace
}  // namespace truestack::perf
