// Puts the pinned programs among this program's data files ahead of the system's.
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

namespace fs = std::filesystem;

// Bazel starts a program in its own repository's folder, with the others beside it.
[[gnu::constructor]] void PutPinnedProgramsOnPath() {
  const char* inherited = std::getenv("PATH");
  std::string path = inherited != nullptr ? inherited : "/usr/bin:/bin";
  for (const fs::path& repository : fs::directory_iterator(fs::current_path().parent_path())) {
    if (repository.filename().string().starts_with("truestack_") && exists(repository / "path"))
      path.insert(0, (repository / "path:").string());
  }
  setenv("PATH", path.c_str(), /*replace=*/1);
}

}  // namespace
