// Where the peers' libraries and programs come from. For the host, they come with truestack or are
// the system's. For the others they are Debian's, unpacked into the user's cache and run under
// QEMU.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"

namespace truestack {

struct DebianBuild {
  std::string root;                   // Empty for the host's.
  std::vector<std::string> launcher;  // The words before a program's path.
  std::string package_list;           // Empty for the system's.

  // The version of an installed package, or "unknown".
  std::string VersionOf(const std::string& package) const;
};

// For the host, the system's. The error says what to install.
absl::StatusOr<DebianBuild> FindDebianBuild(const Architecture& arch);

// The unwinders that run inside the process, for any architecture. It has no launcher.
absl::StatusOr<DebianBuild> FindFetchedLibraries(const Architecture& arch);

// Of a package that truestack was built with.
std::string PinnedVersionOf(const std::string& package);

// For one of the host's libraries: truestack's own, unless LD_LIBRARY_PATH has another.
DebianBuild FindHostLibrary(const std::string& file);

// With no names, all of them.
absl::StatusOr<std::vector<const Architecture*>> ArchitecturesNamed(
    const std::vector<std::string>& names);

// `truestack fetch-peers`. With no names, for all. Returns a line for each.
absl::StatusOr<std::string> FetchPeers(const std::vector<std::string>& arch_names);

}  // namespace truestack
