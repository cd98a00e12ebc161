// What tracing asks of QEMU. Each recorder answers in its own way.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "generators/kernel_model/target.h"
#include "generators/truth/shadow_stack.h"

namespace truestack {

// The result of a system call that did nothing, because a signal came first, and will run again.
inline constexpr int64_t kRestartSyscall = -512;
inline constexpr uint64_t kGuestPageSize = 4096;
inline constexpr AddressRange kEverywhere = {0, UINT64_MAX};

inline uint64_t PageStart(uint64_t address) { return address & ~(kGuestPageSize - 1); }
inline uint64_t PageEnd(uint64_t end) { return PageStart(end + kGuestPageSize - 1); }

struct SyscallInProgress {
  Syscall kind = Syscall::kOther;
  SyscallArguments arguments;
  bool from_loader = false;
};

struct CodeMapping {
  uint64_t start;
  uint64_t end;
  uint64_t file_offset;
  std::string path;
  bool executable = true;
  uint64_t stamp = 0;  // StampOfFile(), when it was mapped.

  AddressRange range() const { return {start, end}; }
  bool operator==(const CodeMapping&) const = default;
};

struct GuestCode {
  CodeMapping mapping;
  AddressRange image = kEverywhere;  // Mappings of the same file outside this are not the guest's.
};

class MappedFiles;

// The guest's mappings. Its recursive lock also guards what a process's threads share.
class GuestSpace {
 public:
  virtual ~GuestSpace() = default;

  virtual void lock() = 0;
  virtual void unlock() = 0;

  virtual MappedFiles& files() = 0;
  // In order of address.
  virtual std::vector<GuestCode> CodeIn(AddressRange range) = 0;
  // The run of pages around `address` that have the same protection.
  virtual AddressRange MappingOf(uint64_t address) = 0;
  // Says that earlier answers of MappingOf() may no longer hold there.
  virtual void NoteChange(AddressRange /*range*/) {}
  // As opposed to that of its loader and libraries.
  virtual AddressRange ProgramCode() = 0;

  // These say that code runs at `address`, or that a handler returns to it. They return the range
  // in which that adds to CodeIn(), which is usually empty.
  virtual AddressRange NoteCode(uint64_t /*address*/) { return {}; }
  virtual AddressRange NoteTrampoline(const Machine& /*machine*/, uint64_t /*address*/) {
    return {};
  }
};

// The entries that overlap `range`, of a map that holds disjoint ranges by their ends.
template <typename Map, typename RangeOf>
auto Overlapping(Map& by_end, AddressRange range, RangeOf range_of) {
  const auto first = by_end.upper_bound(range.start);
  auto last = first;
  while (last != by_end.end() && std::invoke(range_of, last->second).start < range.end) ++last;
  return std::pair(first, last);
}

// Takes `range` out of such a map. `part_of(entry, part)` gives what an entry becomes when only
// `part` of it is left.
template <typename Map, typename RangeOf, typename PartOf>
void CutOut(Map& by_end, AddressRange range, RangeOf range_of, PartOf part_of) {
  const auto [first, last] = Overlapping(by_end, range, range_of);
  if (first == last) return;
  const auto lowest = first->second;
  const auto highest = std::prev(last)->second;
  by_end.erase(first, last);
  const AddressRange below = {std::invoke(range_of, lowest).start, range.start};
  const AddressRange above = {range.end, std::invoke(range_of, highest).end};
  if (!below.empty()) by_end[below.end] = part_of(lowest, below);
  if (!above.empty()) by_end[above.end] = part_of(highest, above);
}

}  // namespace truestack
