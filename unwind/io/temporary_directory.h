// A directory that is removed with its contents, even if this process is killed.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace truestack {

class TemporaryDirectory {
 public:
  static absl::StatusOr<std::unique_ptr<TemporaryDirectory>> Create();

  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }

 private:
  TemporaryDirectory(std::string path, pid_t remover, int lifeline)
      : path_(std::move(path)), remover_(remover), lifeline_(lifeline) {}

  std::string path_;
  pid_t remover_;  // It acts when the lifeline closes.
  int lifeline_;
};

}  // namespace truestack
