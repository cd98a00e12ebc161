#include "unwind/process/file_search.h"

#include <climits>
#include <cstdlib>
#include <deque>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "unwind/perf_data/format.h"
#include "unwind/process/module.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

void Append(Paths& paths, const Paths& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

std::string BuildIdEntry(std::string_view build_id) {
  return "/.build-id/" + HexOf(build_id).insert(2, "/");
}

}  // namespace

std::string HexOf(std::string_view build_id) {
  return absl::BytesToHexString({build_id.data(), build_id.size()});
}

Paths DefaultBuildIdCaches(const Paths& symfs) {
  Paths caches;
  for (const std::string& root : symfs) caches.push_back(ResolveInSymfs(root, "/.debug"));
  if (const char* home = std::getenv("HOME"); symfs.empty() && home != nullptr)
    caches.push_back(std::string(home) + "/.debug");
  return caches;
}

Paths FileSearch::Rooted(const std::string& path) const {
  if (symfs.empty()) return path.starts_with('/') ? Paths{path} : Paths{};
  Paths paths;
  for (const std::string& root : symfs) paths.push_back(ResolveInSymfs(root, path));
  return paths;
}

Paths FileSearch::Cached(std::string_view build_id, const std::string& leaf) const {
  Paths paths;
  if (build_id.empty()) return paths;
  for (const std::string& cache : build_id_caches) {
    const fs::path entry = cache + BuildIdEntry(build_id);
    // An older perf keeps the file itself where a newer one keeps a directory.
    std::error_code absent;
    const bool is_old = leaf != "debug" && fs::is_regular_file(entry, absent);
    paths.push_back(is_old ? entry : entry / leaf);
  }
  return paths;
}

Paths FileSearch::InBuildIdTrees(std::string_view build_id, const std::string& suffix) const {
  Paths paths;
  if (build_id.empty()) return paths;
  const std::string entry = BuildIdEntry(build_id) + suffix;
  for (const char* tree : {"/usr/lib/debug", "/usr/lib"}) Append(paths, Rooted(tree + entry));
  if (!symfs.empty()) Append(paths, Rooted(entry));
  return paths;
}

Paths FileSearch::ForBinary(const std::string& path, std::string_view build_id) const {
  Paths paths = Rooted(path);
  if (build_id.empty()) return paths;
  // The rest are guesses that only a build ID makes safe.
  const std::string name = path.substr(
      0, path.size() - (path.ends_with(perf::kDeletedSuffix) ? perf::kDeletedSuffix.size() : 0));
  if (name != path) Append(paths, Rooted(name));
  if (name.starts_with('/')) Append(paths, Rooted(fs::path(name).filename()));
  Append(paths, Cached(build_id, path == kVdsoPath ? "vdso" : "elf"));
  Append(paths, InBuildIdTrees(build_id, ""));
  Append(paths, InBuildIdTrees(build_id, ".debug"));
  return paths;
}

Paths FileSearch::ForDebugFile(const std::string& path, std::string_view build_id,
                               const std::string& link) const {
  Paths paths = InBuildIdTrees(build_id, ".debug");
  if (!link.empty()) {
    const fs::path folder = fs::path(path).parent_path();
    Append(paths, Rooted(folder / link));
    Append(paths, Rooted(folder / ".debug" / link));
    Append(paths, Rooted("/usr/lib/debug" / folder.relative_path() / link));
  }
  Append(paths, Cached(build_id, "debug"));
  // One root may hold the board's stripped files, and the next the build's unstripped ones.
  if (!build_id.empty()) Append(paths, ForBinary(path, build_id));
  return paths;
}

std::string ResolveInSymfs(const std::string& root, const std::string& path) {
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
