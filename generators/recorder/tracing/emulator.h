// What tracing asks of QEMU. Each recorder answers in its own way.
#pragma once

#include <string>
#include <vector>

#include "generators/kernel_model/machine.h"
#include "generators/truth/shadow_stack.h"

namespace truestack {

// The result of a system call that did nothing, because a signal came first, and will run again.
inline constexpr int64_t kRestartSyscall = -512;
inline constexpr uint64_t kGuestPageSize = 4096;

// One guest thread, while it is stopped.
class Cpu : public Machine {
 public:
  using Machine::Machine;

  virtual void WriteRegister(int gdb_number, uint64_t value) = 0;
  // Only for memory that the guest, or a system call, has just written.
  virtual void WriteMemory(uint64_t address, Bytes bytes) = 0;
};

struct CodeMapping {
  uint64_t start;
  uint64_t end;
  uint64_t file_offset;
  std::string path;
  bool executable = true;

  AddressRange range() const { return {start, end}; }
  bool operator==(const CodeMapping&) const = default;
};

// The guest's mappings. Its recursive lock also guards what a process's threads share.
class GuestSpace {
 public:
  virtual ~GuestSpace() = default;

  virtual void lock() = 0;
  virtual void unlock() = 0;

  // `with_data` adds the other mappings of the same files. perf records those in dwarf mode, and
  // reads unwind tables through them.
  virtual std::vector<CodeMapping> CodeMappings(bool with_data) = 0;
  // The run of pages around `address` that have the same protection.
  virtual AddressRange MappingOf(uint64_t address) = 0;
  // As opposed to that of its loader and libraries.
  virtual AddressRange ProgramCode() = 0;

  // These say that code runs at `address`, or that a handler returns to it. They return whether
  // that adds to CodeMappings().
  virtual bool NoteCode(uint64_t /*address*/) { return false; }
  virtual bool NoteTrampoline(const Machine& /*machine*/, uint64_t /*address*/) { return false; }
};

}  // namespace truestack
