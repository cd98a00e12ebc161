#include "golden/audit/modules/module_choice.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "generators/recorder/guest/bundle.h"
#include "generators/recorder/guest/program_file.h"

namespace truestack::audit {
namespace {

namespace fs = std::filesystem;

// libz.so.1.2.13 is also known as libz.so.1, and as libz.so.
bool Matches(const std::string& pattern, const std::string& path) {
  if (pattern.find('/') != std::string::npos) {
    std::error_code error;
    return fnmatch(pattern.c_str(), path.c_str(), 0) == 0 ||
           fnmatch(fs::weakly_canonical(fs::absolute(pattern), error).c_str(), path.c_str(), 0) ==
               0;
  }
  for (std::string name = fs::path(path).filename();; name.resize(name.rfind('.'))) {
    if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
    if (name.find(".so.") == std::string::npos) return false;
  }
}

}  // namespace

ModuleChoice::ModuleChoice(const std::vector<std::string>& patterns,
                           const std::vector<std::string>& sysroots) {
  for (const std::string& pattern : patterns) patterns_[pattern] = false;
  std::vector<std::string> roots = sysroots;
  for (const Architecture* arch : Architectures()) {
    if (const Bundle* bundle = Bundle::Find()) roots.push_back(bundle->SysrootOf(*arch));
  }
  for (const std::string& root : roots) {
    std::error_code error;
    sysroots_.push_back(fs::canonical(root, error));
  }
}

bool ModuleChoice::IsSystems(const std::string& path, const Architecture& arch) const {
  const auto is_in = [&](const std::string& root) {
    return path.starts_with(root + "/") &&
           IsSystemProgram(std::string_view(path).substr(root.size()));
  };
  // A compiler that is installed elsewhere brings these with it.
  const auto is_runtime = [&](const char* pattern) { return Matches(pattern, path); };
  return IsSystemProgram(path) || std::ranges::any_of(sysroots_, is_in) ||
         path.find(absl::StrCat("/usr/", std::string(TargetOf(arch).triple), "/lib")) !=
             std::string::npos ||
         path.starts_with("/lib32/") || path.starts_with("/usr/lib32/") ||
         std::ranges::any_of(std::array{"libgcc_s.so", "libstdc++.so", "libc++*.so", "libstd-*.so"},
                             is_runtime);
}

bool ModuleChoice::Takes(const std::string& path, const Architecture& arch) {
  bool is_taken = patterns_.empty() && !IsSystems(path, arch);
  for (auto& [pattern, has_matched] : patterns_) {
    if (Matches(pattern, path)) is_taken = has_matched = true;
  }
  return is_taken;
}

bool IsUsersModule(const std::string& path, const Architecture& arch) {
  return path.starts_with('/') && !path.starts_with("//") && ModuleChoice({}, {}).Takes(path, arch);
}

}  // namespace truestack::audit
