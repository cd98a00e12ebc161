// What an output's path leads to, and whether it may be written.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace truestack {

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
  // For any kind but a file. A pipe that nothing reads yet is an error, with no wait.
  absl::StatusOr<int> OpenStream() const;
};

}  // namespace truestack
