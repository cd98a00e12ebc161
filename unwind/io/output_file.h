// A file that appears under its name only once it is whole.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"
#include "unwind/io/destination.h"

namespace truestack {

// Most outputs hold what was in a program's memory.
enum class Readers : bool { kOwner, kAnyone };

// Until Publish(), the data has no name, so nothing is left behind however the process ends. A pipe
// or a descriptor gets it all at that point.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path,
                                                            Readers readers = Readers::kOwner);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const Destination& destination() const { return destination_; }
  uint64_t size() const { return flushed_ + buffer_.size(); }
  absl::Status Append(Bytes bytes);
  absl::Status Overwrite(uint64_t offset, Bytes bytes);

  // Puts everything on disk, under a temporary name. A full disk shows here at the latest, so files
  // that belong together are all finished before any is published.
  absl::Status Finish();
  absl::Status Publish();

 private:
  explicit OutputFile(Destination destination) : destination_(std::move(destination)) {}
  absl::Status OpenUnnamed(const std::string& beside, Readers readers);
  absl::Status OpenStream();
  absl::Status Flush();
  absl::Status WriteAt(uint64_t offset, Bytes bytes);
  absl::Status CopyToStream();
  absl::Status Error() const;

  Destination destination_;
  std::string temporary_;
  int fd_ = -1;
  int stream_ = -1;
  bool has_temporary_name_ = false;
  std::string buffer_;
  uint64_t flushed_ = 0;
};

absl::Status WriteWholeFile(const std::string& path, std::string_view contents,
                            Readers readers = Readers::kOwner);

}  // namespace truestack
