// Writes an output, which appears under its name only once it is whole, and never replaces an
// input.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"
#include "unwind/io/descriptor.h"

namespace truestack {

// What an output's path leads to, and whether it may be written.
struct Destination {
  enum Kind {
    kFile,  // It is replaced, and need not exist.
    // These are added to.
    kNamedPipe,
    kDevice,
    kDescriptor,  // Such as /dev/stdout or /dev/fd/3, whatever it is open on.
  };

  std::string path;    // As the user gave it.
  std::string target;  // At the end of any symbolic links.
  Kind kind = kFile;

  // Fails as ExpectNoInput() does.
  static absl::StatusOr<Destination> Find(const std::string& path);

  // Refuses a file that this process has read, and any program or library, read or not.
  absl::Status ExpectNoInput() const;
  bool IsStandardOutput() const;
  bool IsSameFileAs(const Destination& other) const {
    return kind == kFile && target == other.target;
  }
};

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
  absl::Status Flush();
  absl::Status WriteAt(uint64_t offset, Bytes bytes);
  absl::Status CopyToStream();
  absl::Status Error() const;

  Destination destination_;
  std::string temporary_;
  Descriptor file_;
  Descriptor stream_;  // For any destination but a file.
  bool has_temporary_name_ = false;
  std::string buffer_;
  uint64_t flushed_ = 0;
};

absl::Status WriteWholeFile(const std::string& path, std::string_view contents,
                            Readers readers = Readers::kOwner);

}  // namespace truestack
