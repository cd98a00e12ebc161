// The recorder that steps a guest through QEMU's GDB stub, from outside QEMU.
#pragma once

#include "generators/recorder/channel.h"
#include "generators/recorder/qemu_process.h"

namespace truestack {

// It sends to `channel` from inside Advance(), which expects it empty.
absl::StatusOr<std::unique_ptr<Tracer>> StartStubTracer(const Guest& guest, Channel& channel,
                                                        GuestOutput output);

}  // namespace truestack
