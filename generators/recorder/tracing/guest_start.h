// What QEMU leaves on a guest's stack before its first instruction.
#pragma once

#include "generators/recorder/tracing/emulator.h"

namespace truestack {

struct GuestStart {
  uint64_t entry = 0;  // The program's own, which its loader jumps to.
  uint64_t stack_end = 0;

  // How much of a read lies below the end of the first thread's stack. What follows that may be
  // QEMU's own memory.
  uint64_t Clip(uint64_t address, uint64_t size) const {
    return address <= stack_end && stack_end - address < size ? stack_end - address : size;
  }
};

// Reads the auxiliary vector, and takes the vDSO out of it. The guest then runs the same code as on
// QEMU 7.2, which has none, and no frame lies in an image that has no file.
GuestStart TakeGuestStart(Cpu& cpu);

}  // namespace truestack
