// Writes random recordings and reads them back.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/perf_data/testing/test_recording.h"

namespace truestack::perf {
namespace {

using Random = std::mt19937_64;

struct Written {
  size_t event;
  TestSample sample;
  bool is_comm;
};

TestFormat RandomFormat(Random& random) {
  constexpr uint32_t kAttrSizes[] = {64, 72, 80, 96, 104, 112, 128, 136, 144, 256};
  constexpr uint32_t kCompressedTypes[] = {0, 81, 83};
  return {.order = random() % 2 ? std::endian::big : std::endian::little,
          .word_size = random() % 2 ? 4 : 8,
          .pipe = random() % 2 == 0,
          .legacy_magic = random() % 8 == 0,
          .attr_size = kAttrSizes[random() % std::size(kAttrSizes)],
          .compressed_type = kCompressedTypes[random() % 3],
          .chunk_size = 5 + random() % 2000};
}

std::vector<TestEvent> RandomEvents(const TestFormat& format, Random& random) {
  const auto random_fields = [&] {
    const uint64_t too_new = (format.attr_size < 80 ? uint64_t{kSampleBranchStack} : 0) |
                             (format.attr_size < 96 ? kSampleRegsUser | kSampleStackUser : 0);
    return random() % (1 << 25) & ~too_new;
  };
  std::vector<TestEvent> events(1 + random() % 3);
  const uint64_t shared = random_fields() | (events.size() > 1 ? uint64_t{kSampleId} : 0);
  for (size_t i = 0; i < events.size(); ++i) {
    // Only with IDENTIFIER may events differ in their fields.
    const uint64_t own =
        (random_fields() & ~kSampleTime) | (shared & (kSampleTime | kSampleIdentifier));
    events[i] = {.config = i,
                 .fields = (shared & kSampleIdentifier) ? own : shared,
                 .read_format = random() % 32,
                 // With bit 11, the branches would take the place of the callchain.
                 .branch_sample_type = random() % (1 << 20) & ~(1U << 11),
                 .user_registers = random() | 1,
                 .precision = random() % 4,
                 .id = 100 + i};
  }
  return events;
}

std::vector<uint64_t> RandomWords(size_t count, Random& random) {
  std::vector<uint64_t> words(count);
  std::ranges::generate(words, std::ref(random));
  return words;
}

// Fields that the event lacks get the values that a reader should report for them.
TestSample RandomSample(const TestEvent& event, uint64_t time, Random& random) {
  const auto pick = [&](SampleField field, uint64_t otherwise) {
    return (event.fields & field) ? random() : otherwise;
  };
  TestSample sample = {.time = (event.fields & kSampleTime) ? time : 0,
                       .ip = pick(kSampleIp, 0),
                       .pid = static_cast<uint32_t>(pick(kSampleTid, UINT32_MAX)),
                       .tid = static_cast<uint32_t>(pick(kSampleTid, UINT32_MAX)),
                       .cpu = static_cast<uint32_t>(pick(kSampleCpu, 0)),
                       .period = pick(kSamplePeriod, 4000),
                       .callchain = RandomWords(pick(kSampleCallchain, 0) % 6, random),
                       .filler = static_cast<uint32_t>(random() % 4)};
  if (pick(kSampleRegsUser, 0) % 4 != 0)
    sample.registers = RandomWords(std::popcount(event.user_registers), random);
  sample.stack.resize(pick(kSampleStackUser, 0) % 4 * (random() % 40));
  std::ranges::generate(sample.stack, [&] { return static_cast<char>(random()); });
  return sample;
}

std::vector<uint64_t> Copy(const Words& words) {
  std::vector<uint64_t> copy(words.size());
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = words[i];
  return copy;
}

void ExpectSame(const Record& record, const Written& written, const TestFormat& format) {
  const TestSample& expected = written.sample;
  EXPECT_EQ(record.time, expected.time);
  if (written.is_comm) {
    ASSERT_TRUE(std::holds_alternative<Comm>(record.body));
    EXPECT_EQ(std::get<Comm>(record.body).name, std::to_string(expected.ip));
    return;
  }
  const auto* sample = std::get_if<Sample>(&record.body);
  ASSERT_NE(sample, nullptr);
  EXPECT_EQ(sample->event->config, written.event);
  EXPECT_EQ(sample->ip, expected.ip);
  EXPECT_EQ(static_cast<uint32_t>(record.pid), expected.pid);
  EXPECT_EQ(static_cast<uint32_t>(record.tid), expected.tid);
  EXPECT_EQ(sample->cpu, expected.cpu);
  EXPECT_EQ(sample->period, expected.period);
  EXPECT_EQ(Copy(sample->callchain), expected.callchain);
  EXPECT_EQ(Copy(sample->registers), expected.registers);
  EXPECT_EQ(sample->register_abi, expected.registers.empty() ? kAbiNone
                                  : format.word_size == 4    ? kAbi32
                                                             : kAbi64);
  EXPECT_EQ(AsText(sample->stack), expected.stack);
}

// Times are shuffled, repeat, and reach back into the round before, as far as perf's may.
std::vector<Written> AddRounds(const std::vector<TestEvent>& events, TestRecording& recording,
                               Random& random) {
  const bool marks_rounds = random() % 4 != 0;
  std::vector<Written> written;
  for (uint64_t round = 1; round <= 5; ++round) {
    for (uint64_t left = random() % 12; left > 0; --left) {
      const size_t event = random() % events.size();
      const TestSample sample = RandomSample(events[event], round * 10 + random() % 20, random);
      const bool is_comm = random() % 4 == 0;
      if (is_comm) recording.AddComm(std::to_string(sample.ip), sample.time, event);
      if (!is_comm) recording.AddSample(sample, event);
      written.push_back({event, sample, is_comm});
    }
    if (marks_rounds) recording.EndRound();
  }
  std::ranges::stable_sort(written, {}, [](const Written& one) { return one.sample.time; });
  return written;
}

TEST(RoundTrip, RandomRecordingsComeBackWholeAndInTimeOrder) {
  for (uint64_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const TestFormat format = RandomFormat(random);
    const std::vector<TestEvent> events = RandomEvents(format, random);
    TestRecording recording(format, events);
    recording.AddFeature(3, recording.String("board"));
    recording.AddFeature(6, recording.String("mips"));
    recording.AddFeature(40, recording.String("a feature of the future"));
    const std::vector<Written> written = AddRounds(events, recording, random);

    size_t count = 0;
    const auto read = random() % 2 ? ReadAsFile : ReadThroughPipe;
    const Reading reading = read(recording.Whole(), [&](const Record& record) {
      ASSERT_LT(count, written.size());
      ExpectSame(record, written[count++], format);
    });

    ASSERT_EQ(reading.error, "");
    EXPECT_EQ(count, written.size());
    EXPECT_THAT(reading.warnings, testing::IsEmpty());
    EXPECT_EQ(reading.header.byte_order, format.order);
    EXPECT_EQ(reading.header.mode, format.pipe ? Mode::kPipe : Mode::kFile);
    EXPECT_EQ(reading.header.hostname, "board");
    EXPECT_EQ(reading.header.arch, "mips");
    ASSERT_EQ(reading.header.events.size(), events.size());
    EXPECT_EQ(std::ranges::count(reading.header.events[0].name.substr(3), 'p'),
              events[0].precision);
  }
}

}  // namespace
}  // namespace truestack::perf
