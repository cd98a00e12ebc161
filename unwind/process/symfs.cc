#include "unwind/process/symfs.h"

#include <climits>
#include <deque>
#include <filesystem>

namespace truestack {

std::string ResolveInSymfs(const std::string& root, const std::string& path) {
  namespace fs = std::filesystem;
  constexpr int kMaxLinks = 40;
  // No such file can be opened, and the work grows with the square of the length.
  if (path.size() >= PATH_MAX) return "";
  const fs::path whole(path);
  std::deque<fs::path> pending(whole.begin(), whole.end());
  fs::path inside;
  for (int links = 0; !pending.empty();) {
    const fs::path part = std::move(pending.front());
    pending.pop_front();
    if (part.has_root_directory()) {
      inside.clear();
    } else if (part == "..") {
      inside = inside.parent_path();
    } else if (part != "." && !part.empty()) {
      std::error_code not_a_link;
      const fs::path target = fs::read_symlink(root / inside / part, not_a_link);
      if (not_a_link) {
        inside /= part;
      } else if (++links > kMaxLinks) {
        return "";
      }
      pending.insert(pending.begin(), target.begin(), target.end());
    }
  }
  return root / inside;
}

}  // namespace truestack
