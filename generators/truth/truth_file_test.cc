#include "generators/truth/truth_file.h"

#include <gmock/gmock.h>

#include <fstream>
#include <map>
#include <random>

#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/reader.h"

namespace truestack {
namespace {

using testing::HasSubstr;

struct Contents {
  std::vector<std::string> records;
  std::vector<TrueStack> stacks;
  RunSummary summary;
};

// Neighbours share outer frames, as real stacks do.
Contents RandomContents(uint64_t seed, size_t samples) {
  std::mt19937_64 random(seed);
  const auto any_width = [&] {
    const uint64_t bits = random();
    return bits >> random() % 64;
  };
  Contents contents = {.summary = {.instructions = any_width()}};
  contents.summary.lost_samples = any_width();
  contents.summary.end = {
      .ending = Ending{Ending::kSignal, static_cast<uint32_t>(seed)},
      .expected = {seed % 2 == 0 ? Ending::Parse("3") : std::nullopt, seed % 3 == 0},
      .lost_exec = seed % 4 == 0,
      .lost_child = seed % 5 == 0,
      .left_processes = seed % 6 == 0};
  std::map<uint32_t, std::vector<TrueFrame>> threads;
  for (size_t i = 0; i < samples; ++i) {
    // Some of these share a slot of the codec.
    const uint32_t thread = 1000 + random() % 4 * 64;
    std::vector<TrueFrame>& frames = threads[thread];
    frames.erase(frames.begin(), frames.begin() + std::min<size_t>(random() % 6, frames.size()));
    const size_t unchanged = random() % (frames.size() + 1);
    for (uint64_t added = random() % 5; added > 0 || frames.empty(); added -= added > 0 ? 1 : 0)
      frames.insert(frames.begin(), {any_width(), static_cast<TrueFrameKind>(random() % 3),
                                     any_width(), random() % 4 == 0});
    if (frames.front().follows_switch) frames.insert(frames.begin(), {any_width()});
    contents.records.push_back(std::to_string(random()));
    const bool is_refuted = i % 7 == 3;
    if (is_refuted) contents.summary.refuted.push_back({i, i + 1});
    contents.stacks.push_back(
        {TrueFrames(frames), !is_refuted && random() % 8 != 0, unchanged, thread});
    if (seed % 2 == 1) contents.summary.runs_per_sample.push_back(any_width());
  }
  return contents;
}

std::string TemporaryPath() { return testing::TempDir() + "file.truth"; }

std::string Encoded(const Contents& contents) {
  const auto file = OutputFile::Create(TemporaryPath()).value();
  TruthWriter writer(*file);
  for (size_t i = 0; i < contents.stacks.size(); ++i)
    EXPECT_TRUE(writer.Add(AsBytes(contents.records[i]), contents.stacks[i]).ok());
  EXPECT_TRUE(writer.End(contents.summary).ok() && file->Finish().ok() && file->Publish().ok());
  return std::string(AsText(MappedFile::Open(TemporaryPath()).value()->bytes()));
}

absl::StatusOr<Contents> Read(const std::string& path, const std::vector<std::string>& records) {
  ASSIGN_OR_RETURN(const auto reader, TruthReader::Open(path));
  Contents contents = {.summary = reader->summary()};
  for (const std::string& record : records) {
    ASSIGN_OR_RETURN(const TrueStack* stack, reader->Next(AsBytes(record)));
    contents.stacks.push_back(*stack);
  }
  RETURN_IF_ERROR(reader->ExpectEnd());
  return contents;
}

std::string ErrorOf(const std::string& bytes, const std::vector<std::string>& records) {
  std::ofstream(TemporaryPath(), std::ios::binary) << bytes;
  return std::string(Read(TemporaryPath(), records).status().message());
}

TEST(TruthFile, GivesBackWhatWasWritten) {
  for (uint64_t seed = 0; seed < 28; ++seed) {
    // From no samples to several blocks of the checksum.
    const Contents written = RandomContents(seed, seed * seed * seed / 2);
    Encoded(written);
    const auto read = Read(TemporaryPath(), written.records);
    ASSERT_TRUE(read.ok()) << "seed " << seed << ": " << read.status();
    EXPECT_TRUE(read->stacks == written.stacks && read->summary == written.summary) << seed;
  }
}

TEST(TruthFile, IsNotSureOfASampleThatWasLaterRefuted) {
  const Contents written = {.records = {"a", "b", "c"},
                            .stacks = std::vector<TrueStack>(3, {{{1}}}),
                            .summary = {.refuted = {{1, 2}}}};
  Encoded(written);
  const std::vector<TrueStack> read = Read(TemporaryPath(), written.records).value().stacks;
  EXPECT_TRUE(read[0].sure && !read[1].sure && read[2].sure);
}

TEST(TruthFile, NoticesEveryCutAndEveryChangedByte) {
  const Contents contents = RandomContents(1, 10);
  const std::string whole = Encoded(contents);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1 << at % 8;
    EXPECT_THAT(ErrorOf(changed, contents.records), HasSubstr("file.truth: ")) << at;
    EXPECT_THAT(ErrorOf(whole.substr(0, at), contents.records), HasSubstr("file.truth: ")) << at;
  }
}

TEST(TruthFile, RefusesAStackPastTheLimit) {
  for (const uint64_t added : {0, 1}) {
    ByteWriter bytes;
    StackCodec().Encode({TrueFrames(std::vector<TrueFrame>(1 << 20))}, bytes);
    ByteReader in(bytes.U8(1).Uleb(1 << 20).Uleb(added).U8(0).Uleb(4).bytes());
    StackCodec decoder;
    EXPECT_EQ(decoder.Decode(in).frames.size(), 1U << 20);
    decoder.Decode(in);
    EXPECT_EQ(in.ok(), added == 0);
  }
}

TEST(TruthFile, StoresADeepStackOnceWhileThreadsTakeTurns) {
  Contents contents;
  for (uint32_t i = 0; i < 100; ++i) {
    const std::vector<TrueFrame> frames(10'000, {.address = i % 2});
    contents.stacks.push_back({.frames = TrueFrames(frames), .thread = i % 2});
    contents.records.emplace_back();
  }
  EXPECT_LT(Encoded(contents).size(), 50'000U);
}

TEST(TruthFile, NamesANewerVersion) {
  std::string bytes = Encoded({});
  bytes[bytes.find('\n') + 1] = 5;
  EXPECT_THAT(ErrorOf(bytes, {}), HasSubstr("format 5 needs a newer truestack"));
}

TEST(TruthFile, BelongsToOneRecording) {
  const Contents contents = RandomContents(1, 2);
  const std::string bytes = Encoded(contents);
  const std::string& first = contents.records[0];
  const std::string& second = contents.records[1];
  for (const auto& records :
       {std::vector{first}, std::vector{second, first}, std::vector{first, second, second}}) {
    EXPECT_THAT(ErrorOf(bytes, records), HasSubstr("belongs to another recording"));
  }
}

// Made by: truestack record --seed 1 --call-graph fp -c 100 --
// /usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1 --version
void ExpectReadable(int version) {
  const std::string path = "generators/truth/testdata/version" + std::to_string(version) + ".data";
  const auto reader = perf::Reader::Open(path, [](const std::string& text) { FAIL() << text; });
  ASSERT_TRUE(reader.ok()) << reader.status();
  std::vector<std::string> records;
  std::vector<uint64_t> sampled_pcs;
  const absl::Status status = (*reader)->ReadRecords([&](const perf::Record& record) {
    if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
      records.emplace_back(AsText(record.bytes));
      sampled_pcs.push_back(sample->ip);
    }
    return absl::OkStatus();
  });
  ASSERT_TRUE(status.ok()) << status;
  const auto truth = Read(TruthPathOf(path), records);
  ASSERT_TRUE(truth.ok()) << truth.status();
  ASSERT_GT(records.size(), 10U);
  EXPECT_EQ(truth->summary.instructions / 100, records.size());
  EXPECT_EQ(truth->summary.end.ending, version >= 3 ? std::optional(Ending()) : std::nullopt);
  for (size_t i = 0; i < records.size(); ++i) {
    const TrueFrames& frames = truth->stacks[i].frames;
    EXPECT_EQ(frames.front().address, sampled_pcs[i]);
    EXPECT_EQ(frames.front().kind, TrueFrameKind::kStopped);
    EXPECT_EQ(frames.front().sp != 0, version >= 2);
    EXPECT_LE(frames.front().sp, frames.back().sp);
  }
}

TEST(TruthFile, StillReadsVersionOne) { ExpectReadable(1); }
TEST(TruthFile, StillReadsVersionTwo) { ExpectReadable(2); }
TEST(TruthFile, StillReadsVersionThree) { ExpectReadable(3); }
TEST(TruthFile, ReadsVersionFour) { ExpectReadable(4); }

}  // namespace
}  // namespace truestack
