#include "tools/cli/engine_flags.h"

#include <filesystem>

namespace truestack::cli {

std::vector<Flag> EngineFlags::After(std::vector<Flag> flags) {
  flags.insert(
      flags.end(),
      {
          {"--symfs", "DIR", "Look for binaries under this root; may be repeated", &search_.symfs},
          {"--methods", "LIST", "Use only these of cfi,exidx,code,signal,fp,lr,inferred",
           &methods_},
      });
  return flags;
}

absl::StatusOr<FileSearch> EngineFlags::Search() const {
  for (const std::string& root : search_.symfs) {
    std::error_code error;
    if (!std::filesystem::is_directory(root, error))
      return absl::NotFoundError("--symfs " + root + ": no such directory");
  }
  return search_;
}

absl::StatusOr<MethodSet> EngineFlags::Methods() const {
  return methods_ ? MethodSet::Parse(*methods_) : MethodSet::All();
}

}  // namespace truestack::cli
