// The registers and memory of whichever guest thread is stopped in QEMU's GDB stub.
#pragma once

#include "generators/recorder/stub/remote.h"
#include "generators/recorder/tracing/inferred_space.h"

namespace truestack {

class StubCpu final : public Cpu {
 public:
  StubCpu(const Architecture& arch, Remote& remote);

  // Call at each stop.
  void Refresh();
  // Call after resuming the thread, if it will soon stop again.
  void PrepareRefresh() { remote_.AskAhead("g"); }
  void set_start(const GuestStart& start) { start_ = start; }

  uint64_t pc() const { return ReadRegister(pc_register_); }
  void SetPc(uint64_t pc) { WriteRegister(pc_register_, pc); }

  uint64_t ReadRegister(int gdb_number) const override;
  void WriteRegister(int gdb_number, uint64_t value) override;
  Bytes Memory(uint64_t address, uint64_t size) const override;
  void WriteMemory(uint64_t address, Bytes bytes) override;

 private:
  Remote& remote_;
  const int pc_register_;
  const GdbGap gap_;
  // Up to here, registers are one word each, and all come in one reply.
  const int last_core_register_;
  GuestStart start_;
  std::string core_registers_;  // In hex.
  mutable std::string memory_;
};

// Does the exclusive stores for a thread that is being stepped.
//
// QEMU forgets an exclusive load at each stop, so the store would always fail, and its loop never
// end. As in QEMU itself, a store succeeds if memory still holds what was loaded.
class ExclusiveMonitor {
 public:
  // Call these with the thread stopped at the instruction.
  void BeforeLoad(const StubCpu& cpu);
  // Returns false, with nothing changed, if the store is to fail.
  bool Store(StubCpu& cpu);

 private:
  std::optional<uint64_t> address_;
  std::string loaded_;
};

}  // namespace truestack
