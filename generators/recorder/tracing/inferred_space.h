// The guest's memory, worked out without QEMU's page table.
//
// The host's view does not say which mappings are the guest's, or which are executable. So code is
// whatever has run: a file's whole segment, or a page of other memory.
#pragma once

#include <memory>
#include <mutex>

#include "generators/kernel_model/target.h"
#include "generators/recorder/tracing/emulator.h"
#include "generators/recorder/tracing/mappings.h"

namespace truestack {

// What QEMU leaves on a guest's stack before its first instruction.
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

class InferredSpace final : public GuestSpace {
 public:
  // `process` is QEMU's directory under /proc.
  InferredSpace(std::string process, uint64_t guest_base, uint64_t entry, const Target& target)
      : files_(std::move(process), guest_base), entry_(entry), target_(target) {}

  void lock() override { mutex_.lock(); }
  void unlock() override { mutex_.unlock(); }
  // For the child of a fork that was made with the lock held. The lock's owner is not there.
  void ResetLock() { std::construct_at(&mutex_); }

  MappedFiles& files() override { return files_; }
  std::vector<GuestCode> CodeIn(AddressRange range) override;
  AddressRange MappingOf(uint64_t address) override;
  AddressRange ProgramCode() override;
  AddressRange NoteCode(uint64_t address) override;
  AddressRange NoteTrampoline(const Machine& machine, uint64_t address) override;

  // Whether `address` is in code that the guest cannot change without a system call.
  bool IsFixedCode(uint64_t address) const;

 private:
  struct Code {
    CodeMapping mapping;
    AddressRange image;  // All of its file's segments.
    bool is_fixed = false;

    AddressRange range() const { return mapping.range(); }
  };

  const Code* CodeAt(uint64_t address) const;
  CodeMapping HostPart(AddressRange range);

  MappedFiles files_;
  const uint64_t entry_;
  const Target& target_;
  std::recursive_mutex mutex_;
  std::map<uint64_t, Code> code_;  // By their ends.
};

}  // namespace truestack
