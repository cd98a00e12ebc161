// The guest's mappings, worked out without QEMU's page table.
//
// The host's view does not say which mappings are the guest's, or which are executable. So code is
// whatever has run: a file's whole segment, or a page of other memory.
#pragma once

#include <memory>
#include <mutex>

#include "generators/kernel_model/target.h"
#include "generators/recorder/tracing/host_mappings.h"

namespace truestack {

class InferredSpace final : public GuestSpace {
 public:
  // `process` is QEMU's directory under /proc.
  InferredSpace(std::string process, uint64_t guest_base, uint64_t entry, const Target& target)
      : process_(std::move(process)), guest_base_(guest_base), entry_(entry), target_(target) {}

  void lock() override { mutex_.lock(); }
  void unlock() override { mutex_.unlock(); }
  // For the child of a fork that was made with the lock held. The lock's owner is not there.
  void ResetLock() { std::construct_at(&mutex_); }

  std::vector<CodeMapping> CodeMappings(bool with_data) override;
  AddressRange MappingOf(uint64_t address) override;
  AddressRange ProgramCode() override;
  bool NoteCode(uint64_t address) override;
  bool NoteTrampoline(const Machine& machine, uint64_t address) override;

  // Whether `address` is in code that the guest cannot change without a system call.
  bool IsFixedCode(uint64_t address) const;

 private:
  struct Code {
    CodeMapping mapping;
    AddressRange image;  // All of its file's segments.
    bool is_fixed = false;
  };

  const Code* CodeAt(uint64_t address) const;
  std::vector<HostMapping> HostMappings() const { return ReadHostMappings(process_, guest_base_); }

  const std::string process_;
  const uint64_t guest_base_;
  const uint64_t entry_;
  const Target& target_;
  std::recursive_mutex mutex_;
  std::vector<Code> code_;
};

}  // namespace truestack
