// The recorder that steps a guest through QEMU's GDB stub, from outside QEMU.
#pragma once

#include "generators/recorder/channel.h"
#include "generators/recorder/guest/qemu_process.h"

namespace truestack {

// It sends to `channel` from inside Advance(), which expects it empty. `name` is the task's.
absl::StatusOr<std::unique_ptr<Tracer>> StartStubTracer(const Guest& guest, const std::string& name,
                                                        Channel& channel, GuestOutput output);

}  // namespace truestack
