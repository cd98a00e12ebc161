// Tells a SIGILL that a program asked for from one that QEMU raised for want of an instruction.
#pragma once

#include "generators/recorder/channel.h"
#include "generators/recorder/tracing/mappings.h"

namespace truestack {

// For a SIGILL at `pc`, which the guest did not send to itself.
void NoteIllegalInstruction(const Machine& machine, uint64_t pc, MappedFiles& files,
                            Channel::Status& status);

}  // namespace truestack
