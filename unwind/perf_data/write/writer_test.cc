#include "unwind/perf_data/write/writer.h"

#include <gmock/gmock.h>

#include "unwind/perf_data/testing/test_reading.h"

namespace truestack::perf {
namespace {

TEST(Writer, WritesWhatTheReaderReads) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    const Event event = {.name = "mine",
                         .sample_fields = kSampleIp | kSampleTid | kSampleTime,
                         .flags = kFlagSampleIdAll | kFlagPreciseLow | kFlagUseClockId,
                         .ids = {1},
                         .clock_id = 4};
    const Header header = {.byte_order = order,
                           .events = {event},
                           .arch = "s390x",
                           .command_line = {"a", "b"},
                           .build_ids = {{"/a", "1234"}},
                           .hostname = "board",
                           .os_release = "6.1",
                           .file_digests = {{"/b", std::string("5\0006", 3)}}};
    const auto file = OutputFile::Create(TestPath("written")).value();
    ByteWriter record(order);
    EncodeRecord(event, {.time = 1, .body = Sample{.ip = 7}}, record);
    ASSERT_TRUE(BeginFile(header, *file).ok() && file->Append(record.bytes()).ok() &&
                EndFile(header, *file).ok() && file->Finish().ok() && file->Publish().ok());

    const Reading reading = ReadPath(TestPath("written"));
    EXPECT_THAT(reading.warnings, testing::IsEmpty());
    EXPECT_THAT(reading.sample_ips, testing::ElementsAre(7));
    EXPECT_EQ(reading.header.events, header.events);
    EXPECT_EQ(reading.header.arch, header.arch);
    EXPECT_EQ(reading.header.command_line, header.command_line);
    EXPECT_EQ(reading.header.build_ids, header.build_ids);
    EXPECT_EQ(reading.header.file_digests, header.file_digests);
    EXPECT_EQ(reading.header.hostname, header.hostname);
    EXPECT_EQ(reading.header.os_release, header.os_release);
    EXPECT_EQ(reading.header.clock_id, 4);
  }
}

}  // namespace
}  // namespace truestack::perf
