#include "unwind/perf_data/read/reader.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "unwind/perf_data/read/input.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/perf_data/testing/test_recording.h"

namespace truestack::perf {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

TestRecording WithSamplesAt(const std::vector<uint64_t>& times, TestFormat format = {}) {
  TestRecording recording(format);
  for (const uint64_t time : times) recording.AddSample({.time = time, .ip = time});
  return recording;
}

TEST(Reader, ReadsARedirectedFileAndAFifo) {
  for (const bool pipe : {false, true}) {
    const std::string whole = WithSamplesAt({2, 1}, {.pipe = pipe}).Whole();
    EXPECT_THAT(
        ReadAsStdin(Descriptor::Open(WriteTestFile("in", whole).c_str(), O_RDONLY)).sample_ips,
        ElementsAre(1, 2));
    const std::string fifo = TestPath(pipe ? "pipe-mode" : "file-mode");
    ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
    const std::jthread writer([&] { std::ofstream(fifo) << whole; });
    EXPECT_THAT(ReadPath(fifo).sample_ips, ElementsAre(1, 2));
  }
}

TEST(Reader, MergesTheFilesOfADirectory) {
  TestRecording header;
  header.AddFeature(24, header.Writer().U64(1));
  header.AddComm("first", 0);
  std::filesystem::create_directory(TestPath("threads"));
  WriteTestFile("threads/data", header.Whole());
  EXPECT_THAT(ReadPath(TestPath("threads")).error, HasSubstr("only the header"));

  WriteTestFile("threads/data.0", WithSamplesAt({4, 7, 1}).Data());
  WriteTestFile("threads/data.1", "");
  WriteTestFile("threads/data.2", WithSamplesAt({2, 5, 6}, {.compressed_type = 81}).Data());
  WriteTestFile("threads/data.10", WithSamplesAt({3, 8}).Data().substr(0, 40));
  for (const char* name : {"threads", "threads/data"}) {
    const Reading reading = ReadPath(TestPath(name));
    EXPECT_EQ(reading.header.mode, Mode::kDirectory);
    EXPECT_THAT(reading.sample_ips, ElementsAre(1, 2, 3, 4, 5, 6, 7));
    EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("cut short")));
  }

  mkfifo(TestPath("threads/data.3").c_str(), 0600);
  EXPECT_THAT(ReadPath(TestPath("threads")).error, HasSubstr("data.3: not a regular file"));
}

TEST(BufferedInput, GivesTheBytesThatAMappingWould) {
  std::string contents;
  while (contents.size() < 600'000) contents += std::to_string(contents.size());
  const std::string path = WriteTestFile("bytes", "skipped" + contents);
  BufferedInput input(path, Descriptor::Open(path.c_str(), O_RDONLY), 7, 7 + contents.size());
  for (const size_t size : {65'535, 300'000, 1}) {
    for (input.Seek(3); input.position() < contents.size(); input.Skip(50'001).value())
      ASSERT_TRUE(AsText(input.Peek(size).value()) == contents.substr(input.position(), size));
    EXPECT_TRUE(input.Peek(size).value().empty());
  }
  EXPECT_EQ(AsText(input.Part(9, 20, std::endian::big).Rest()), contents.substr(9, 20));
  EXPECT_FALSE(input.Part(9, contents.size(), std::endian::big).ok());
  EXPECT_FALSE(input.Part(UINT64_MAX, 2, std::endian::big).ok());

  std::filesystem::resize_file(path, 10);
  input.Seek(0);
  EXPECT_EQ(input.Peek(8).status().message(), path + ": changed while it was being read");
}

TEST(Reader, AnEventStaysInPlaceWhenAPipeAddsMore) {
  const TestEvent first = {.fields = kSampleIdentifier | kSampleIp, .id = 1};
  const TestEvent late = {
      .config = 1, .fields = kSampleIdentifier | kSampleIp | kSampleCpu, .id = 2};
  TestRecording recording({.pipe = true}, {first});
  recording.AddSample({});
  recording.EndRound();
  for (int i = 0; i < 100; ++i) recording.AddRecord(64, 0, recording.Attr(late).U64(late.id));
  recording.AddSample({});
  TestRecording rest({}, {late});
  rest.AddSample({});
  std::vector<std::pair<const Event*, std::string>> seen;
  ReadThroughPipe(recording.Whole() + rest.Data(), [&](const Record& record) {
    const Event* event = std::get<Sample>(record.body).event;
    seen.emplace_back(event, event->name);
  });
  ASSERT_EQ(seen.size(), 3);
  EXPECT_EQ(seen[0], seen[1]);
  EXPECT_EQ(seen[2].second, "task-clock");
}

TEST(Reader, NamesAllThatItSkipsInOneWarning) {
  TestRecording recording({.pipe = true});
  const std::string trace(700'000, '\x09');
  recording.AddRecord(71, 0, recording.Writer().U64(trace.size()).Zeros(32));
  recording.AddPayload(trace);
  recording.AddRecord(999, 0, recording.Writer().Zeros(3));
  recording.AddSample({.ip = 5});
  for (const auto read : {ReadAsFile, ReadThroughPipe}) {
    const Reading reading = read(recording.Whole(), nullptr);
    EXPECT_THAT(reading.sample_ips, ElementsAre(5));
    EXPECT_THAT(reading.warnings,
                ElementsAre(EndsWith("skipped a hardware trace; records of unknown type 999")));
  }
}

TEST(Reader, CountsALostSampleOnce) {
  TestRecording recording({}, {{.read_format = kReadLost}});
  recording.AddKernelRecord(2, 0, recording.Writer().U64(100).U64(10), 5);
  recording.AddKernelRecord(2, 0, recording.Writer().U64(100).U64(20), 6);
  recording.AddKernelRecord(13, 0, recording.Writer().U64(400), 7);  // By the hardware.
  EXPECT_EQ(ReadAsFile(recording.Whole()).lost_samples, 430);
  recording.AddKernelRecord(13, 0, recording.Writer().U64(33), 0);          // perf's final count.
  recording.AddKernelRecord(13, 1 << 15, recording.Writer().U64(9000), 0);  // By a BPF filter.
  const Reading reading = ReadAsFile(recording.Whole());
  EXPECT_EQ(reading.lost_samples, 433);
  EXPECT_THAT(reading.warnings, ElementsAre(EndsWith("lost while recording: 433")));
}

TEST(Reader, SaysWhenARoundWasBroken) {
  TestRecording recording = WithSamplesAt({5});
  recording.EndRound();
  recording.EndRound();
  recording.AddSample({.time = 1});
  EXPECT_THAT(ReadAsFile(recording.Whole()).warnings,
              ElementsAre(EndsWith("out of time order: 1")));
}

TEST(Reader, TellsGuestAndDataMappings) {
  TestRecording recording;
  for (const auto& [misc, protection] : {std::pair(2, 5), {2, 3}, {1, 0}, {4, 0}, {5, 5}}) {
    recording.AddKernelRecord(
        10, misc, recording.Writer().Zeros(56).U32(protection).U32(2).CString("/a").Align(8), 1);
  }
  std::vector<std::string> kinds;
  ReadAsFile(recording.Whole(), [&](const Record& record) {
    const Mmap& mmap = std::get<Mmap>(record.body);
    kinds.push_back(std::string(mmap.guest ? "guest " : "") + (mmap.kernel ? "kernel " : "") +
                    (mmap.executable ? "code" : "data"));
  });
  EXPECT_THAT(kinds, ElementsAre("code", "data", "kernel code", "guest kernel code", "guest code"));
}

TEST(Reader, ShowsProgressAndReadsAFileAgain) {
  TestRecording recording = WithSamplesAt({1, 2, 3}, {.pipe = true});
  recording.AddKernelRecord(2, 0, recording.Writer().U64(100).U64(10), 4);
  const std::string whole = recording.Whole();
  int warnings = 0;
  const auto reader =
      Reader::Open(WriteTestFile("twice", whole), [&](const std::string&) { ++warnings; });
  ASSERT_TRUE(reader.ok());
  const uint64_t total = whole.size() - 16;
  for (int pass = 0; pass < 2; ++pass) {
    std::vector<uint64_t> left;
    const absl::Status status = (*reader)->ReadRecords([&](const Record&) {
      left.push_back(total - (*reader)->progress().consumed);
      return absl::OkStatus();
    });
    EXPECT_TRUE(status.ok());
    EXPECT_THAT(left, ElementsAre(136, 104, 72, 40));
    EXPECT_EQ((*reader)->progress().consumed, total);
    EXPECT_EQ((*reader)->progress().total, total);
  }
  EXPECT_EQ((*reader)->header().events.size(), 1);
  EXPECT_EQ((*reader)->lost_samples(), 10);
  EXPECT_EQ(warnings, 1);
}

TEST(Reader, RestoresTheCallchainsThatHiperfMovedToATable) {
  TestRecording recording({}, {{.fields = kSampleTid | kSampleCallchain}});
  const uint64_t outer = 0x1000;
  const uint64_t user_marker = uint64_t{1} << 63 | uint64_t{7} << 40 | 0xfffffffe00;
  recording.AddFeature(
      197,
      recording.Writer().U32(1).U32(42).U32(4096).U32(2).U32(7).U64(outer).U32(9).U64(user_marker));
  recording.AddRecord(9, 2, recording.Writer().U32(42).U32(43).U64(0).U64(2 << 23 | 9));
  std::vector<uint64_t> chain;
  const Reading reading = ReadAsFile(recording.Whole(), [&](const Record& record) {
    const Words& words = std::get<Sample>(record.body).callchain;
    for (size_t i = 0; i < words.size(); ++i) chain.push_back(words[i]);
  });
  EXPECT_THAT(chain, ElementsAre(kContextUser, outer));
  EXPECT_THAT(reading.warnings, IsEmpty());
}

}  // namespace
}  // namespace truestack::perf
