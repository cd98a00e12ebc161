// Two accounts of a guest's call chains that owe nothing to the recorder.
#pragma once

#include <string>
#include <vector>

#include "generators/recorder/guest.h"

namespace truestack {

// Addresses, innermost first.
using Chain = std::vector<uint64_t>;

// In a guest's own report: any frames in libraries, then the program's call into them, if any.
inline constexpr uint64_t kLibraryFrames = 0;

// What the guest wrote at each call of Probe(), starting with Probe's return address.
std::vector<Chain> ReadOwnReport(const std::string& path);

// Runs the guest under gdb, for a backtrace at each call of Probe(). QEMU's stub listens on the
// Unix socket `socket`.
absl::StatusOr<std::vector<Chain>> AskGdb(const GuestOptions& options, const std::string& socket);

}  // namespace truestack
