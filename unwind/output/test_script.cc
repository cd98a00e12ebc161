#include "unwind/output/test_script.h"

#include <filesystem>

#include "absl/strings/str_split.h"
#include "unwind/io/regular_file.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack {
namespace {

Printed Capture(const std::function<absl::Status(std::FILE*, const Warn&)>& run) {
  Printed printed;
  const std::string path = perf::TestPath("printed.txt");
  std::FILE* out = std::fopen(path.c_str(), "w");
  printed.error = std::string(
      run(out, [&](const std::string& text) { printed.warnings.push_back(text); }).message());
  std::fclose(out);
  printed.text = ReadWholeFile(path).value();
  return printed;
}

}  // namespace

std::vector<std::string> Printed::Lines() const {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

Printed PrintScript(const std::string& input, ScriptOptions options) {
  options.input = input;
  return Capture([&](std::FILE* out, const Warn& warn) { return RunScript(options, out, warn); });
}

Printed PrintInfo(const std::string& input, InfoFormat format, InventoryOptions options) {
  options.input = input;
  return Capture(
      [&](std::FILE* out, const Warn& warn) { return RunInfo(options, format, out, warn); });
}

ScriptOptions WithFields(const std::string& fields) {
  return {.text = {.fields = FieldChoice::Parse(fields).value()}};
}

std::string TestProgram(const std::string& name) {
  return std::filesystem::canonical("unwind/output/testdata/" + name);
}

FakeRecording::FakeRecording(const std::string& arch, uint64_t more_fields) {
  header_.arch = arch;
  header_.events.push_back(
      {.name = "cpu-clock",
       .type = perf::kTypeSoftware,
       .period = 7,
       .sample_fields = perf::kSampleIp | perf::kSampleTid | perf::kSampleTime | more_fields,
       .flags = perf::kFlagSampleIdAll});
}

void FakeRecording::Add(int32_t pid, int32_t tid, decltype(perf::Record::body) body) {
  ByteWriter out;
  perf::EncodeRecord(header_.events[0], {pid, tid, time_ += 1'000'000'000, body}, out);
  records_ += AsText(out.bytes());
}

void FakeRecording::Map(int32_t pid, uint64_t start, std::string_view path, uint64_t size) {
  Add(pid, pid, perf::Mmap{.start = start, .size = size, .path = path});
}

void FakeRecording::SampleChain(int32_t pid, uint16_t cpu_mode, std::vector<uint64_t> addresses) {
  addresses.insert(addresses.begin(),
                   cpu_mode == perf::kMiscUser ? perf::kContextUser : perf::kContextKernel);
  Add(pid, pid,
      perf::Sample{.cpu_mode = cpu_mode, .ip = addresses[1], .callchain = perf::Words(addresses)});
}

std::string FakeRecording::Write() const {
  std::string path = perf::TestPath("fake.data");
  const auto file = OutputFile::Create(path).value();
  absl::Status status = perf::BeginFile(header_, *file);
  status.Update(file->Append(AsBytes(records_)));
  status.Update(perf::EndFile(header_, *file));
  status.Update(file->Finish());
  status.Update(file->Publish());
  if (!status.ok()) std::abort();
  return path;
}

}  // namespace truestack
