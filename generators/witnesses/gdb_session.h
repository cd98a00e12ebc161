// Runs a guest under gdb, through QEMU's stub.
#pragma once

#include <string>

#include "generators/recorder/guest/guest.h"
#include "unwind/io/child_process.h"

namespace truestack {

// gdb runs `script` at the guest's first instruction. The stub listens on the Unix socket `socket`.
absl::StatusOr<CommandResult> RunUnderGdb(const Guest& guest, const std::string& socket,
                                          const std::string& script);

}  // namespace truestack
