// The names and build IDs that a header gathers.
#include <gmock/gmock.h>

#include "unwind/perf_data/features.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/perf_data/testing/test_recording.h"

namespace truestack::perf {
namespace {

using testing::ElementsAre;
using testing::Pair;

std::vector<std::string> Names(TestRecording recording) {
  recording.EndRound();
  const Reading reading = ReadAsFile(recording.Whole());
  EXPECT_THAT(reading.warnings, testing::IsEmpty());
  std::vector<std::string> names;
  for (const Event& event : reading.header.events) names.push_back(event.name);
  return names;
}

ByteWriter TracingData(const TestRecording& recording) {
  constexpr std::string_view kFormat = "name: sched_switch\nID: 316\nformat:\n";
  ByteWriter out = recording.Writer();
  out.CString("\x17\x08\x44tracing0.6").U8(out.order() == std::endian::big).U8(8).U32(4096);
  out.CString("header_page").U64(1).U8('x').CString("header_event").U64(0).U32(0);
  return out.U32(1).CString("sched").U32(1).U64(kFormat.size()).Append(AsBytes(kFormat)).Align(8);
}

TEST(EventNames, FollowPerfsWhenTheRecordingHasNone) {
  const TestRecording recording({}, {{.type = 0, .config = 1},
                                     {.type = 0, .precision = 2},
                                     {.type = 1, .config = 2},
                                     {.type = 2},
                                     {.type = 3, .config = 0x10102},
                                     {.type = 3},
                                     {.type = 4, .config = 0x1a},
                                     {.type = 11}});
  EXPECT_THAT(
      Names(recording),
      ElementsAre("instructions", "cycles:ppH", "page-faults", "unknown tracepoint",
                  "LLC-store-misses", "L1-dcache-loads", "raw 0x1a", "unknown attr type: 11"));
}

TEST(EventNames, ComeFromTracingData) {
  const std::vector<TestEvent> events = {{.type = 2, .config = 316}, {.type = 2, .config = 1}};
  TestRecording file({.order = std::endian::big}, events);
  file.AddFeature(1, TracingData(file));
  EXPECT_THAT(Names(file), ElementsAre("sched:sched_switch", "unknown tracepoint"));

  const ByteWriter payload = TracingData(TestRecording());
  for (const size_t padding : {0, 4}) {
    TestRecording pipe({.pipe = true}, events);
    pipe.AddRecord(66, 0, pipe.Writer().U32(payload.size()).Zeros(padding));
    pipe.AddPayload(AsText(payload.bytes()));
    EXPECT_THAT(Names(pipe), ElementsAre("sched:sched_switch", "unknown tracepoint"));
  }

  TestRecording simpleperf({}, events);
  simpleperf.AddRecord(66, 0, simpleperf.Writer().U32(payload.size()).Append(payload.bytes()));
  EXPECT_THAT(Names(simpleperf), ElementsAre("sched:sched_switch", "unknown tracepoint"));
}

TEST(EventNames, ComeFromAnUpdateThatFollowsOtherRecords) {
  TestRecording recording({.pipe = true});
  recording.AddComm("perf-exec", 0);
  recording.AddRecord(78, 0, recording.Writer().U64(2).U64(100).CString("mine").Align(8));
  EXPECT_THAT(Names(recording), ElementsAre("mine"));
}

TEST(EventNames, MayPrecedeTheEventsInAPipe) {
  TestRecording recording({.pipe = true}, {});
  const ByteWriter attr = recording.Attr({});
  recording.AddFeature(12, recording.Writer()
                               .U32(1)
                               .U32(attr.size())
                               .Append(attr.bytes())
                               .U32(0)
                               .Append(recording.String("mine").bytes()));
  recording.AddRecord(64, 0, attr);
  EXPECT_THAT(Names(recording), ElementsAre("mine"));
}

TEST(BuildIds, ComeFromAPipesRecords) {
  TestRecording recording({.order = std::endian::big, .pipe = true});
  const auto add = [&](uint16_t misc, std::string_view path) {
    recording.AddRecord(67, misc,
                        recording.Writer()
                            .U32(0)
                            .Append(AsBytes("12345678"))
                            .Zeros(12)
                            .U8(8)
                            .Zeros(3)
                            .CString(path));
  };
  add(2 | 1 << 15, "/new");
  add(2, "/old");
  add(5, "/guest");
  EXPECT_THAT(
      ReadAsFile(recording.Whole()).header.build_ids,
      ElementsAre(Pair("/new", "12345678"), Pair("/old", "12345678" + std::string(12, '\0'))));
}

TEST(BuildIds, MatchWhenPaddedOrShortened) {
  const std::string padded = "12345678" + std::string(12, '\0');
  EXPECT_TRUE(BuildIdMatches("1234", "1234"));
  EXPECT_TRUE(BuildIdMatches(padded, "12345678"));
  EXPECT_TRUE(BuildIdMatches(std::string(20, 'a'), std::string(32, 'a')));
  EXPECT_FALSE(BuildIdMatches(padded, "1234567"));
  EXPECT_FALSE(BuildIdMatches("1234", "12345678"));
  EXPECT_FALSE(BuildIdMatches("", ""));
}

}  // namespace
}  // namespace truestack::perf
