// Makes temporary directories and files, and sees that they are removed.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "unwind/io/child_process.h"
#include "unwind/io/descriptor.h"

namespace truestack {

// It is removed with its contents, even if this process is killed. A child process sees to that.
class TemporaryDirectory {
 public:
  // With no `parent`, it is in TemporaryRoot().
  static absl::StatusOr<std::unique_ptr<TemporaryDirectory>> Create(const std::string& parent = "");

  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }

 private:
  TemporaryDirectory(std::string path, ChildProcess remover, Descriptor lifeline)
      : path_(std::move(path)), remover_(std::move(remover)), lifeline_(std::move(lifeline)) {}

  std::string path_;
  ChildProcess remover_;  // It acts when the lifeline closes.
  Descriptor lifeline_;
};

// $TMPDIR, or the system's directory.
absl::StatusOr<std::string> TemporaryRoot();

// The absolute path of a new private directory, which the caller removes or leaves to the user.
absl::StatusOr<std::string> MakeUniqueDirectory(const std::string& prefix,
                                                const std::string& parent = "");

// A file with no name, for what is too large for memory. If it is empty, errno tells why.
Descriptor MakeUnnamedFile(const std::string& directory);

}  // namespace truestack
