// Which mappings a recording must announce. It looks again only where a system call has made a
// change, so a library costs the same however many came before it.
#pragma once

#include <map>
#include <set>

#include "generators/recorder/tracing/emulator.h"

namespace truestack {

class MappingTracker {
 public:
  struct Changes {
    std::vector<CodeMapping> gone;
    std::vector<CodeMapping> added;
  };

  // `with_data` adds the other mappings of the files that have code. perf records those in dwarf
  // mode, and reads unwind tables through them.
  MappingTracker(GuestSpace& space, bool with_data) : space_(space), with_data_(with_data) {}

  void BeforeSyscall(const SyscallInProgress& call);
  void AfterSyscall(const Machine& machine, const SyscallInProgress& call, int64_t result);
  void LookAgainAt(AddressRange range);
  void LookAgainEverywhere();

  // Since the last call.
  Changes TakeChanges();
  // That of the announced mapping there, or an empty one.
  AddressRange RangeAt(uint64_t address) const;

 private:
  void AfterMmap(const Machine& machine, const SyscallInProgress& call, uint64_t address);
  void NoteChange(AddressRange range, uint64_t protection);
  std::vector<CodeMapping> MappingsIn(AddressRange range) const;
  void Refresh(AddressRange range, Changes& changes);

  GuestSpace& space_;
  const bool with_data_;
  std::map<uint64_t, CodeMapping> announced_;  // By their ends.
  std::set<AddressRange> stale_ = {kEverywhere};
};

}  // namespace truestack
