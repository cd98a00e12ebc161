#include "unwind/perf_data/read/thread_files.h"

#include <algorithm>
#include <filesystem>

#include "unwind/io/regular_file.h"

namespace truestack::perf {
namespace {

namespace fs = std::filesystem;

// Only a FIFO that the user has named is worth waiting for.
absl::Status NotRegular(const std::string& path) {
  return absl::InvalidArgumentError(path + ": not a regular file");
}

}  // namespace

absl::StatusOr<std::string> HeaderFile(const std::string& path) {
  std::error_code error;
  if (path == "-" || !fs::is_directory(path, error)) return path;
  const fs::path file = fs::path(path) / "data";
  if (IsSpecialFile(file)) return NotRegular(file);
  if (fs::exists(file, error) || error) return file.string();
  return absl::InvalidArgumentError(path +
                                    ": a directory with no file named data, so not a recording");
}

absl::StatusOr<std::vector<std::string>> ThreadFiles(const std::string& header_file) {
  constexpr std::string_view kPrefix = "data.";
  std::vector<std::string> paths;
  if (fs::path(header_file).filename() != "data") return paths;
  const fs::path directory = fs::path(header_file).parent_path();
  std::error_code error;
  for (fs::directory_iterator entry(directory.empty() ? "." : directory, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(kPrefix) && name != kPrefix &&
        name.find_first_not_of("0123456789", kPrefix.size()) == std::string::npos) {
      if (IsSpecialFile(entry->path())) return NotRegular(entry->path());
      paths.push_back(entry->path());
    }
  }
  if (error) return FileError(directory.string(), error.value());
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return paths;
}

}  // namespace truestack::perf
