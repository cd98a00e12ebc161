// Follows the guest's mappings through its system calls.
//
// The files come from the host kernel's view of QEMU's address space, which holds the guest's. The
// path that a guest opens is no guide to what it maps: QEMU looks in the sysroot, and silently
// falls back to the host.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "generators/recorder/tracing/emulator.h"

namespace truestack {

inline constexpr std::string_view kAnonymousPath = "//anon";
inline constexpr std::string_view kSignalPagePath = "[sigpage]";

struct HostMapping {
  AddressRange range;
  uint64_t file_offset = 0;
  std::string permissions;  // QEMU runs no guest code directly, so none is executable here.
  std::string path;         // Empty unless it is a file.
  uint64_t stamp = 0;

  // The part of it that is in `within`, as a recording names it. That part may be empty.
  CodeMapping Part(AddressRange within, bool executable) const;
};

// `process` is its directory under /proc. Addresses count from `guest_base`, which is where the
// guest's address 0 lies.
std::vector<HostMapping> ReadHostMappings(const std::string& process, uint64_t guest_base);

// The mappings that are of files. Reading the host's list takes longer the more there are, so it is
// read once, and then follows the guest's system calls. Their `permissions` do not.
class MappedFiles {
 public:
  MappedFiles(std::string process, uint64_t guest_base)
      : process_(std::move(process)), guest_base_(guest_base) {}

  std::vector<HostMapping> ReadAll() const { return ReadHostMappings(process_, guest_base_); }

  // `fd` is the guest's.
  void Map(AddressRange range, int fd, uint64_t file_offset);
  void Unmap(AddressRange range);
  // After a change that neither describes.
  void Forget() { is_read_ = false; }

  // Those that overlap `range`, whole and in order.
  std::vector<HostMapping> In(AddressRange range);
  // Takes in those, and on either side the further ones of the same file.
  AddressRange WithWholeFiles(AddressRange range);

 private:
  void ReadIfNeeded();

  std::string process_;
  uint64_t guest_base_;
  bool is_read_ = false;
  std::map<uint64_t, HostMapping> by_end_;
};

// Which mappings a recording must announce. It looks again only where a system call has made a
// change, so a library costs the same however many came before it.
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
