// Holds each prediction against a new recording, and pins what a sample takes.
#include "bench/size/measure.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "fixtures/matrix/matrix.h"
#include "generators/recorder/record_to_files.h"
#include "golden/check/grade/check.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {
namespace {

void Refuse(const std::string& warning) { ADD_FAILURE() << warning; }

struct Recorded {
  uint64_t samples = 0;
  uint64_t sample_bytes = 0;
  uint64_t chain_bytes = 0;
  uint64_t data_mapping_bytes = 0;
};

Recorded Record(const std::string& arch, CaptureFlags capture, const std::string& path) {
  capture.period = 997;
  const RecorderOptions options = {.guest = {.command = {"fixtures/leaf." + arch + ".O2-fp"}},
                                   .capture = capture,
                                   .output = GuestOutput::kDiscard};
  EXPECT_EQ(RecordToFiles(options, path).status(), absl::OkStatus());
  Recorded recorded;
  const auto add = [&](const perf::Record& record) {
    if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
      ++recorded.samples;
      recorded.sample_bytes += record.bytes.size();
      recorded.chain_bytes += 8 * sample->callchain.size();
    }
    if (const auto* mmap = std::get_if<perf::Mmap>(&record.body); mmap && !mmap->executable)
      recorded.data_mapping_bytes += record.bytes.size();
    return absl::OkStatus();
  };
  EXPECT_EQ(perf::Reader::Open(path, Refuse).value()->ReadRecords(add), absl::OkStatus());
  return recorded;
}

struct Case {
  std::string arch;
  CaptureFlags capture;
  // Of a sample with the masks none, lr, unwind and all, without the entries of its chain.
  std::array<uint64_t, 4> bytes;
};

const CaptureFlags kFp = {.call_graph = "fp", .user_registers = "all"};
const CaptureFlags kDwarf = {.call_graph = "dwarf,8192"};

const std::vector<Case> kCases = {
    {"i686", kFp, {48, 48, 80, 184}},
    {"x86_64", kFp, {48, 48, 80, 216}},
    {"armv7", kFp, {48, 64, 96, 184}},
    {"aarch64", kFp, {48, 64, 88, 320}},
    {"i686", kDwarf, {8280, 8280, 8288, 8392}},
    {"x86_64", kDwarf, {8280, 8280, 8288, 8424}},
    {"armv7", kDwarf, {8280, 8288, 8304, 8392}},
    {"aarch64", kDwarf, {8280, 8288, 8296, 8528}},
    {"i686", {.call_graph = "fp", .as_64_bit_kernel = true}, {48, 48, 80, 216}},
    {"armv7", {.as_64_bit_kernel = true}, {8280, 8288, 8304, 8528}},
};

class Sizes : public testing::TestWithParam<Case> {
 protected:
  void ExpectAsRecorded(const SizeReport& report, const SizeRow& row) {
    CaptureFlags capture = GetParam().capture;
    capture.call_graph = report.CallGraphOf(row);
    if (&row != &report.recorded()) capture.user_registers = report.masks.Spell(row.registers);
    SCOPED_TRACE(capture.call_graph + " " + row.mask);
    const std::string path = directory_->path() + "/new.data";
    const Recorded recorded = Record(GetParam().arch, capture, path);
    EXPECT_EQ(row.plain.samples, recorded.sample_bytes);
    // DWARF mode adds the mappings of data, of which an `fp` recording knows nothing.
    const uint64_t added =
        row.dump != 0 && report.recorded().dump == 0 ? recorded.data_mapping_bytes : 0;
    EXPECT_EQ(row.plain.file + added, std::filesystem::file_size(path));
    if (!row.accuracy) return;
    const Score score = CheckRecording(path, {}, Refuse).value().score;
    EXPECT_EQ(row.accuracy->exact, score.samples.exact());
    EXPECT_EQ(row.accuracy->untrue, score.samples.silent() + score.samples.wrong());
  }

  const std::unique_ptr<TemporaryDirectory> directory_ =
      TemporaryDirectory::Create(testing::TempDir()).value();
  const std::string path_ = directory_->path() + "/perf.data";
  const Recorded recorded_ = Record(GetParam().arch, GetParam().capture, path_);
};

using PredictedSizes = Sizes;

std::string NameOfCase(const Case& one) {
  return one.arch + (one.capture.call_graph == "fp" ? "_fp" : "_dwarf") +
         (one.capture.as_64_bit_kernel ? "_on_64" : "");
}

INSTANTIATE_TEST_SUITE_P(Captures, Sizes, testing::ValuesIn(kCases),
                         [](const auto& info) { return NameOfCase(info.param); });
INSTANTIATE_TEST_SUITE_P(Captures, PredictedSizes,
                         testing::ValuesIn(CasesToRun(
                             kCases, NameOfCase, {"aarch64_fp", "x86_64_dwarf", "i686_fp_on_64"})),
                         [](const auto& info) { return NameOfCase(info.param); });

TEST_P(Sizes, ArePinned) {
  const SizeReport report = MeasureSizes({.input = path_}, Refuse).value();
  ASSERT_GT(recorded_.samples, 50);
  for (size_t mask = 0; mask < kStandardMasks.size(); ++mask) {
    EXPECT_EQ(report.own_rows()[mask].plain.samples - recorded_.chain_bytes,
              GetParam().bytes[mask] * recorded_.samples)
        << kStandardMasks[mask];
  }
}

TEST_P(PredictedSizes, EqualThoseOfNewRecordings) {
  const SizeReport report =
      MeasureSizes({.input = path_, .masks = {"sp"}, .dump_sizes = {"100"}}, Refuse).value();
  EXPECT_TRUE(report.recorded().accuracy.has_value());
  for (const SizeRow& row : report.own_rows()) ExpectAsRecorded(report, row);
  const SizeRows& smallest = report.by_dump[report.own_dump == 0 ? 1 : 0];
  EXPECT_EQ(smallest.front().dump, 104);
  EXPECT_EQ(smallest.front().accuracy.has_value(), report.recorded().dump != 0);
  ExpectAsRecorded(report, smallest[2]);
  // The size of a record limits this one.
  if (report.recorded().dump != 0) ExpectAsRecorded(report, report.by_dump.back()[3]);
}

}  // namespace
}  // namespace truestack
