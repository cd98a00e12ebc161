// Lets a plugin that is built on this one look at a thread before each instruction, with the truth
// beside it. The truth learns nothing from it.
#pragma once

#include <array>
#include <memory>

#include "generators/recorder/tracing/call_tracker.h"

namespace truestack {

// A thread's registers and memory where the host has them, and in its byte order.
class InspectedCpu : public Cpu {
 public:
  using Cpu::Cpu;
  // By the architecture's numbers, vectors too. Null for a register that cannot be had, and the PC.
  using Homes = std::array<const uint8_t*, kEndOfVectors>;

  // They hold the registers' present values until the thread runs on.
  virtual const Homes& ShowRegisters() = 0;
  // Where the guest's address 0 is.
  virtual uintptr_t guest_base() const = 0;
};

// It is not shown an instruction whose `needs` equals the `keeps` of the one before.
class Inspector {
 public:
  virtual ~Inspector() = default;

  // `previous` is null at a thread's start and after a handler returns.
  virtual void Inspect(Instruction& instruction, Instruction* previous) = 0;
};

// The plugin that records has none. It is called with the lock of the process's space.
[[gnu::weak]] std::unique_ptr<Inspector> MakeInspector(TracedProcess& process, InspectedCpu& cpu,
                                                       ShadowStack& stack);

}  // namespace truestack
