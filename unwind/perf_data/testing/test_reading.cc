#include "unwind/perf_data/testing/test_reading.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

namespace truestack::perf {

std::string TestPath(const std::string& name) { return testing::TempDir() + name; }

std::string WriteTestFile(const std::string& name, std::string_view contents) {
  std::string path = TestPath(name);
  unlink(path.c_str());  // Truncating a file makes some file systems wait for the disk.
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

Reading ReadPath(const std::string& path, const Inspect& inspect) {
  Reading reading;
  const auto reader =
      Reader::Open(path, [&](const std::string& line) { reading.warnings.push_back(line); });
  if (!reader.ok())
    return {.error = std::string(reader.status().message()), .warnings = reading.warnings};
  reading.header = (*reader)->header();
  const absl::Status status = (*reader)->ReadRecords([&](const Record& record) {
    if (const auto* sample = std::get_if<Sample>(&record.body))
      reading.sample_ips.push_back(sample->ip);
    if (inspect) inspect(record);
    return absl::OkStatus();
  });
  reading.error = std::string(status.message());
  reading.is_cut = (*reader)->is_cut();
  reading.lost_samples = (*reader)->lost_samples();
  return reading;
}

Reading ReadAsFile(std::string_view contents, const Inspect& inspect) {
  return ReadPath(WriteTestFile("perf.data", contents), inspect);
}

Reading ReadAsStdin(Descriptor input, const Inspect& inspect) {
  const Descriptor saved(dup(STDIN_FILENO));
  dup2(input.get(), STDIN_FILENO);
  input.Close();
  Reading reading = ReadPath("-", inspect);
  dup2(saved.get(), STDIN_FILENO);
  return reading;
}

Reading ReadThroughPipe(std::string_view contents, const Inspect& inspect) {
  Pipe pipe = Pipe::Open();
  if (!pipe) return {.error = "no pipe"};
  std::signal(SIGPIPE, SIG_IGN);  // The reader may stop early.
  const std::jthread writer([contents, &pipe]() mutable {
    constexpr size_t kPiece = 1021;  // Odd, so that reads end inside records.
    while (!contents.empty() && pipe.writer.Write(contents.substr(0, kPiece)))
      contents.remove_prefix(std::min(contents.size(), kPiece));
    pipe.writer.Close();
  });
  return ReadAsStdin(std::move(pipe.reader), inspect);
}

std::map<std::filesystem::path, size_t> ReadManifest(const std::filesystem::path& folder) {
  std::ifstream manifest(folder / "MANIFEST.tsv");
  std::map<std::filesystem::path, size_t> files;
  // The first line holds the titles. The others open with a file and its samples.
  std::string name;
  size_t samples = 0;
  for (std::string rest; std::getline(manifest, rest) && manifest >> name >> samples;)
    files[folder / name] = samples;
  if (files.empty() || !manifest.eof())
    throw std::runtime_error(folder / "MANIFEST.tsv is unusable");
  return files;
}

}  // namespace truestack::perf
