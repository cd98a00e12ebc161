// The recorder that loads the embedded plugin into QEMU.
#pragma once

#include "generators/recorder/channel.h"
#include "generators/recorder/tracer.h"

namespace truestack {

absl::StatusOr<std::unique_ptr<Tracer>> StartPluginTracer(const Guest& guest, Channel& channel,
                                                          GuestOutput output);

}  // namespace truestack
