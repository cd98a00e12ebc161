// What a sample weighs in `script`: its period, or what the counters of its group have gained.
#include <gmock/gmock.h>

#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/perf_data/testing/test_recording.h"

namespace truestack {
namespace {

using perf::TestEvent;
using perf::TestRecording;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kInherit = 1;
constexpr int kFrequency = 10;
constexpr uint64_t kPageFaults = 2;
constexpr uint64_t kPlain = perf::kSampleIdentifier | perf::kSampleTid;
constexpr uint64_t kWithPeriod = kPlain | perf::kSamplePeriod;

std::vector<std::string> Print(const TestRecording& recording,
                               ScriptOptions options = {.format = ScriptFormat::kFolded}) {
  return PrintScript(perf::WriteTestFile("in", recording.Whole()), std::move(options)).Lines();
}

TEST(Folded, AddsUpPeriodsIn64Bits) {
  TestRecording recording({}, {{.fields = kWithPeriod, .flags = {kFrequency}}});
  for (int count = 0; count < 3; ++count) {
    recording.AddSample({.tid = 1, .period = 2});
    recording.AddSample({.tid = 2, .period = 3'000'000'000});
    recording.AddSample({.tid = 3, .period = 0});
    recording.AddSample({.tid = 4, .period = UINT64_MAX / 2});
  }
  EXPECT_THAT(
      Print(recording),
      ElementsAre(":1;[truncated];[unknown] 6", ":2;[truncated];[unknown] 9000000000",
                  ":3;[truncated];[unknown] 3", ":4;[truncated];[unknown] 18446744073709551615"));
}

TEST(Folded, TakesTheEventsPeriodButNotItsFrequency) {
  for (const bool is_frequency : {false, true}) {
    TestEvent event = {.fields = kPlain};
    if (is_frequency) event.flags = {kFrequency};
    TestRecording recording({}, {event});
    recording.AddSample({.tid = 1});
    EXPECT_THAT(Print(recording), ElementsAre(is_frequency ? ":1;[truncated];[unknown] 1"
                                                           : ":1;[truncated];[unknown] 4000"));
  }
}

TEST(Folded, KeepsEventsApartEvenIfTheyHaveOneName) {
  TestRecording recording({}, {{.config = kPageFaults, .fields = kWithPeriod, .id = 1},
                               {.fields = kWithPeriod, .id = 2},
                               {.fields = kWithPeriod, .id = 3}});
  recording.AddSample({.tid = 1, .period = 30}, 2);
  EXPECT_THAT(Print(recording), ElementsAre(":1;[truncated];[unknown] 30"));
  recording.AddSample({.tid = 1, .period = 20}, 1);
  recording.AddSample({.tid = 1, .period = 10}, 0);
  EXPECT_THAT(Print(recording), ElementsAre("cpu-clock;:1;[truncated];[unknown] 20",
                                            "cpu-clock#2;:1;[truncated];[unknown] 30",
                                            "page-faults;:1;[truncated];[unknown] 10"));
}

TEST(Events, AreChosenByNameWithOrWithoutModifiers) {
  const auto accepts = [](const char* list, const perf::Event& event) {
    return SampleFilter::Parse({.events = list}).value().Accepts(event);
  };
  EXPECT_TRUE(accepts("a,cycles", {.name = "cycles:u"}));
  EXPECT_FALSE(accepts("cycles:k", {.name = "cycles:u"}));
  EXPECT_TRUE(accepts("a,cpu/event=1,umask=2/,b", {.name = "cpu/event=1,umask=2/"}));
  EXPECT_FALSE(accepts("sched", {.name = "sched:sched_switch", .type = perf::kTypeTracepoint}));
}

TEST(Filters, RefuseWhatTheRecordingCannotAnswer) {
  const std::string path =
      perf::WriteTestFile("in", TestRecording({}, {{.fields = kPlain}}).Whole());
  EXPECT_EQ(
      PrintScript(path, {{.filter = SampleFilter::Parse({.events = "cycles"}).value()}}).error,
      "--event: no event 'cycles'; the recording has cpu-clock");
  EXPECT_THAT(PrintScript(path, {{.filter = SampleFilter::Parse({.times = "1,"}).value()}}).error,
              HasSubstr("no times"));
}

// cpu-clock leads page-faults, and every field of struct read_format is there.
class Group : public TestRecording {
 public:
  Group(std::endian order, const std::vector<int>& flags)
      : TestRecording({.order = order}, {Member(0, flags), Member(kPageFaults, flags)}) {}

  void Read(uint32_t tid, uint64_t clock, uint64_t faults) {
    ByteWriter body = Writer().U64(1).U32(tid).U32(tid).U64(5).U64(3).U64(77).U64(77);
    body.U64(clock).U64(1).U64(0).U64(faults).U64(1 + kPageFaults).U64(0);
    AddRecord(9, 2, body.U64(999).U64(/*no event's ID=*/50).U64(0));
  }

 private:
  static TestEvent Member(uint64_t config, const std::vector<int>& flags) {
    return {.config = config,
            .fields = kWithPeriod | perf::kSampleRead,
            .read_format = 0x1f,
            .id = 1 + config,
            .flags = flags};
  }
};

TEST(GroupReads, WeighWhatEachCounterGainedEvenPastAFilter) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    Group group(order, {});
    group.Read(1, 100, 7);
    group.Read(2, 300, 7);
    group.Read(1, 310, 9);
    EXPECT_THAT(Print(group), ElementsAre("cpu-clock;:1;[truncated];[unknown] 110",
                                          "cpu-clock;:2;[truncated];[unknown] 200",
                                          "page-faults;:1;[truncated];[unknown] 9"));
    EXPECT_THAT(
        Print(group,
              {{.filter = SampleFilter::Parse({.tids = "2"}).value()}, ScriptFormat::kJsonLines}),
        ElementsAre(HasSubstr(R"("period":200,"counts":[{"event":"cpu-clock","period":200},)"
                              R"({"event":"page-faults","period":0}],)")));
    EXPECT_THAT(Print(group, WithFields("period")),
                ElementsAre("       100 ", "       200 ", "        10 "));
  }
}

TEST(GroupReads, ShowTheChosenMember) {
  Group group(std::endian::little, {});
  group.Read(1, 100, 7);
  group.Read(1, 310, 9);
  ScriptOptions options = WithFields("period,event");
  options.filter = SampleFilter::Parse({.events = "page-faults"}).value();
  EXPECT_THAT(Print(group, options),
              ElementsAre("         7 page-faults: ", "         2 page-faults: "));
  options.format = ScriptFormat::kFolded;
  EXPECT_THAT(Print(group, options), ElementsAre(":1;[truncated];[unknown] 9"));
}

TEST(GroupReads, OfInheritedCountersAreEachThreadsOwn) {
  Group group(std::endian::little, {kInherit});
  group.Read(1, 100, 0);
  group.Read(2, 300, 0);
  group.Read(1, 110, 0);
  group.AddKernelRecord(4, 0, group.Writer().U32(1).U32(1).U32(1).U32(1).U64(0), 0);
  group.Read(1, 500, 0);
  EXPECT_THAT(Print(group),
              ElementsAre(":1;[truncated];[unknown] 610", ":2;[truncated];[unknown] 300"));
}

TEST(GroupReads, MayBeOfOneCounter) {
  TestRecording recording({}, {{.fields = perf::kSampleRead, .read_format = 0x7}});
  for (const uint64_t total : {40, 42})
    recording.AddRecord(9, 2, recording.Writer().U64(total).U64(77).U64(77).U64(100));
  EXPECT_THAT(Print(recording, WithFields("+period,-ip,-comm,-tid,-event")),
              ElementsAre("        40 ", "         2 "));
}

}  // namespace
}  // namespace truestack
