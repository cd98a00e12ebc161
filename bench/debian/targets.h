// The accuracy that the engine must reach on each architecture, with the whole stack captured.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "golden/check/grade/score.h"

namespace truestack {

// perf's largest dump, with the rest of any stack that is deeper.
inline constexpr std::string_view kWholeStack = "whole";

// Shares are of sites, in hundredths of a percent, so that comparing them is exact.
struct ArchTarget {
  std::string_view arch;
  std::string_view debian_arch;
  uint64_t min_exact;
  uint64_t max_untrue;  // Wrong or silent.
};

inline constexpr std::array<ArchTarget, 4> kArchTargets = {{
    {"x86_64", "amd64", 9990, 1},
    {"i686", "i386", 9990, 1},
    {"aarch64", "arm64", 9990, 1},
    {"armv7", "armhf", 9700, 10},
}};

// One sentence for each target that `score` misses.
std::vector<std::string> MissedTargets(const Score& score);

}  // namespace truestack
