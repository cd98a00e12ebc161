// Each architecture's own libunwind and perf: the system's for the host, and for the others
// Debian's, unpacked into the user's cache and run under QEMU.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"

namespace truestack {

struct DebianBuild {
  std::string root;                   // Empty for the host's.
  std::vector<std::string> launcher;  // The words before a program's path.

  // The version of an installed package, or "unknown".
  std::string VersionOf(const std::string& package) const;
};

// The error says what to install.
absl::StatusOr<DebianBuild> FindDebianBuild(const Architecture& arch);

// Null on a host that is none of the described architectures.
const Architecture* HostArchitecture();

// With no names, all of them.
absl::StatusOr<std::vector<const Architecture*>> ArchitecturesNamed(
    const std::vector<std::string>& names);

// `truestack fetch-peers`. With no names, for all but the host. Returns a line for each.
absl::StatusOr<std::string> FetchPeers(const std::vector<std::string>& arch_names);

}  // namespace truestack
