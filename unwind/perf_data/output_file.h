// A file that appears under its name only once it is whole.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/arch/byte_reader.h"

namespace truestack {

// Until Publish(), the data has no name, so nothing is left behind however the process ends.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  uint64_t size() const { return flushed_ + buffer_.size(); }
  absl::Status Append(Bytes bytes);
  absl::Status Overwrite(uint64_t offset, Bytes bytes);

  // Puts everything on disk, under a temporary name. A full disk shows here at the latest, so files
  // that belong together are all finished before any is published.
  absl::Status Finish();
  absl::Status Publish();

 private:
  OutputFile(std::string path, std::string target);
  absl::Status Flush();
  absl::Status WriteAt(uint64_t offset, Bytes bytes);

  std::string path_;    // As the user gave it.
  std::string target_;  // With links resolved.
  std::string temporary_;
  int fd_ = -1;
  bool has_temporary_name_ = false;
  std::string buffer_;
  uint64_t flushed_ = 0;
};

absl::Status WriteWholeFile(const std::string& path, std::string_view contents);

}  // namespace truestack
