// The places where a recorded machine's files may be on this one, best first.
#pragma once

#include <string>
#include <vector>

namespace truestack {

using Paths = std::vector<std::string>;

struct FileSearch {
  // Directories that stand for the recorded machine's root. With none, this machine's root does.
  Paths symfs;
  // Directories laid out like perf's ~/.debug.
  Paths build_id_caches;
  // Report every path tried for a file that is not found.
  bool verbose = false;
  // Take nothing from outside `symfs`, not even what is shown to be the recorded machine's.
  bool is_sealed = false;

  // `path` under each root.
  Paths Rooted(const std::string& path) const;
  // The file called `leaf` that each cache keeps for a build ID.
  Paths Cached(std::string_view build_id, const std::string& leaf) const;
  // The entry in each root's .build-id trees.
  Paths InBuildIdTrees(std::string_view build_id, const std::string& suffix) const;

  Paths ForBinary(const std::string& path, std::string_view build_id) const;
  // `link` is the name in the binary's .gnu_debuglink. It and the build ID may be empty.
  Paths ForDebugFile(const std::string& path, std::string_view build_id,
                     const std::string& link) const;
};

// The caches that perf itself would use: .debug in each of `symfs`, or else the user's.
Paths DefaultBuildIdCaches(const Paths& symfs);

std::string HexOf(std::string_view build_id);

// `path` inside a directory that stands for another machine's root. Follows links as that machine
// would: an absolute one starts again at `root`, and ".." stops there. Empty if links form a loop.
std::string ResolveInSymfs(const std::string& root, const std::string& path);

}  // namespace truestack
