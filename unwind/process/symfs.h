// Paths inside a directory that stands for another machine's root.
#pragma once

#include <string>

namespace truestack {

// Follows links as that machine would: an absolute one starts again at `root`, and ".." stops
// there. Returns nothing if links form a loop.
std::string ResolveInSymfs(const std::string& root, const std::string& path);

}  // namespace truestack
