// The unwinders that run inside the process: where each library is, and how its runner starts.
#pragma once

#include <vector>

#include "golden/check/grade/entrant.h"
#include "golden/check/peers/debian_builds.h"
#include "golden/check/peers/peer_process.h"

namespace truestack {

struct KnownLibrary {
  const char* name;       // For --unwinder.
  const char* interface;  // As in_process/known_unwinders.h has it.
  const char* file;
  const char* package;  // Null for one that comes with truestack.
  std::string_view set = kInProcessLibraries;
};

inline constexpr KnownLibrary kKnownLibraries[] = {
    {"libgcc", "itanium", "libgcc_s.so.1", nullptr},
    {"llvm-libunwind", "itanium", "libunwind.so.1", "libunwind-19"},
    {"libunwind-local", "libunwind", "libunwind.so.8", "libunwind8"},
    {"libunwind-local@newest", "libunwind", "libunwind.so.8", "libunwind8", kNewestLibunwind},
    {"absl", "absl", "libabsl_stacktrace.so.20220623", "libabsl20220623"},
};

struct FoundLibrary {
  std::string path;
  std::string version;
  std::string search_path;  // For the libraries that it needs.
  std::string sysroot;      // Empty if truestack's own C library will do.
};

// The error says what to install.
absl::StatusOr<FoundLibrary> FindKnownLibrary(const KnownLibrary& library,
                                              const Architecture& arch);

std::unique_ptr<Peer> StartKnownLibrary(const KnownLibrary& library, const PeerInput& input,
                                        Seconds patience);
// `path` has the function of in_process/truestack_unwinder.h.
std::unique_ptr<Peer> StartOwnLibrary(const std::string& path, const PeerInput& input,
                                      Seconds patience);

}  // namespace truestack
