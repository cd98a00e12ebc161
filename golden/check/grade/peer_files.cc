#include "golden/check/grade/peer_files.h"

#include <filesystem>

#include "unwind/io/output_file.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

absl::StatusOr<std::string> PeerFiles::PathOf(const Module& module) {
  namespace fs = std::filesystem;
  if (const auto known = paths_.find(&module); known != paths_.end()) return known->second;
  if (module.file() == nullptr) {
    // A peer may open whatever it is told of. Nothing can lie below a FIFO or a device.
    const bool may_block = module.names_file() && IsSpecialFile(module.path());
    return may_block ? module.path() + "/not-a-file" : module.path();
  }
  const std::string_view image = AsText(module.file()->image());
  if (const auto recorded = MappedFile::Open(module.path());
      recorded.ok() && AsText((*recorded)->bytes()) == image) {
    return paths_[&module] = module.path();
  }
  if (copies_ == nullptr) {
    ASSIGN_OR_RETURN(copies_, TemporaryDirectory::Create());
  }
  const fs::path directory = fs::path(copies_->path()) / std::to_string(paths_.size());
  std::error_code shows_in_the_write;
  fs::create_directory(directory, shows_in_the_write);
  const std::string path = directory / fs::path(module.path()).filename();
  RETURN_IF_ERROR(WriteWholeFile(path, image));
  return paths_[&module] = path;
}

}  // namespace truestack
