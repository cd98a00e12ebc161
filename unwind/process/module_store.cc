#include "unwind/process/module_store.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "unwind/process/symfs.h"

namespace truestack {
namespace {

// Older recordings pad a build ID to 20 bytes, and none holds more.
bool IsSameBuildId(std::string_view recorded, std::string_view actual) {
  const auto padded = [](std::string_view id) {
    std::string bytes(id);
    bytes.resize(20);
    return bytes;
  };
  return padded(recorded) == padded(actual);
}

}  // namespace

const Module& ModuleStore::Get(std::string_view path, std::string_view build_id) {
  const std::pair<std::string, std::string> key(path, build_id);
  const auto find = [this](const Module& module) { return Find(module); };
  return modules_.try_emplace(key, key.first, key.second, find).first->second;
}

std::unique_ptr<ElfFile> ModuleStore::Find(const Module& module) const {
  const std::string& path = module.path();
  if (!module.names_file()) return nullptr;

  std::vector<std::string> candidates;
  for (const std::string& root : search_.symfs) candidates.push_back(ResolveInSymfs(root, path));
  if (search_.symfs.empty() && path.starts_with('/')) candidates.push_back(path);

  std::string problem = "not found";
  for (const std::string& candidate : candidates) {
    auto file = ElfFile::Open(candidate);
    if (!file.ok()) {
      if (!absl::IsNotFound(file.status())) problem = std::string(file.status().message());
    } else if (module.build_id().empty() || IsSameBuildId(module.build_id(), (*file)->build_id())) {
      return *std::move(file);
    } else {
      problem = absl::StrCat(candidate, " is another build than the recorded ",
                             absl::BytesToHexString(module.build_id()));
    }
  }
  warn_(absl::StrCat(path, ": ", problem, "; its frames have no names, and stacks may stop there"));
  return nullptr;
}

}  // namespace truestack
