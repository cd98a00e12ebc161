// Where the peers' libraries and programs come from. For the host, they come with truestack or are
// the system's. The others are Debian's, unpacked into the user's cache, and run under QEMU unless
// they are for the host.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"

namespace truestack {

// Sets of debian_sets.txt.
inline constexpr std::string_view kPeerPrograms = "peers";
inline constexpr std::string_view kInProcessLibraries = "unwinders";
inline constexpr std::string_view kNewestLibunwind = "newest-libunwind";
inline constexpr std::string_view kNewestForHost = "newest-host";

struct DebianBuild {
  std::string root;                   // Empty for the host's.
  std::vector<std::string> launcher;  // The words before a program's path.
  std::string package_list;           // Empty for the system's.

  // The version of an installed package, or "unknown".
  std::string VersionOf(const std::string& package) const;
};

// Errors say what to run. They are Unimplemented if there is nothing to fetch.
absl::StatusOr<DebianBuild> FindFetched(const Architecture& arch, std::string_view set);

inline bool HasFramehop(const Architecture* arch) {
  return arch == &X86_64() || arch == &Aarch64();
}
// Its `root` is the library itself, which is for the host.
absl::StatusOr<DebianBuild> FindFramehop();

// Of a package that truestack was built with.
std::string PinnedVersionOf(const std::string& package);

// For one of the host's libraries: truestack's own, unless LD_LIBRARY_PATH has another.
DebianBuild FindHostLibrary(const std::string& file);

// With no names, all of them.
absl::StatusOr<std::vector<const Architecture*>> ArchitecturesNamed(
    const std::vector<std::string>& names);

// `truestack fetch-peers`. With no names, for all. Returns a line for each folder.
absl::StatusOr<std::string> FetchPeers(const std::vector<std::string>& arch_names, bool newest);

}  // namespace truestack
