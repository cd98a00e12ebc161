// Reads a whole recording for a test, and keeps what outlives the reader.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "unwind/io/descriptor.h"
#include "unwind/perf_data/read/reader.h"

namespace truestack::perf {

struct Reading {
  std::string error;  // Empty if there was none.
  std::vector<std::string> warnings;
  Header header;  // As it was when Open() returned.
  std::vector<uint64_t> sample_ips;
  bool is_cut = false;
  uint64_t lost_samples = 0;
};

// A path in the test's own directory.
std::string TestPath(const std::string& name);
std::string WriteTestFile(const std::string& name, std::string_view contents);

// `inspect`, if given, sees every record.
using Inspect = std::function<void(const Record&)>;
Reading ReadPath(const std::string& path, const Inspect& inspect = nullptr);
Reading ReadAsFile(std::string_view contents, const Inspect& inspect = nullptr);
Reading ReadThroughPipe(std::string_view contents, const Inspect& inspect = nullptr);
// Reads "-" while `input` is the standard input.
Reading ReadAsStdin(Descriptor input, const Inspect& inspect = nullptr);

// The recordings that `folder`'s MANIFEST.tsv lists, with their sample counts. Throws if it is
// damaged or empty.
std::map<std::filesystem::path, size_t> ReadManifest(const std::filesystem::path& folder);

}  // namespace truestack::perf
