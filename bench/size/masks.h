// The register masks that `size` tries, as perf would widen them.
#pragma once

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"
#include "unwind/perf_data/records.h"

namespace truestack {

inline constexpr std::array<std::string_view, 4> kStandardMasks = {"none", "lr", "unwind", "all"};

// Bits go by the kernel's numbers, even for a 32-bit task.
struct Mask {
  std::string name;
  uint64_t alone = 0;           // With the kernel's frame-pointer chain, or with no call graph.
  uint64_t with_dump = 0;       // Has at least PC and SP.
  bool is_as_recorded = false;  // Each event keeps its own registers instead.

  uint64_t For(const perf::Event& event, bool has_dump) const;
  // Masks with the same registers are equivalent, whatever their names.
  bool operator<(const Mask& other) const {
    return std::tie(alone, with_dump, is_as_recorded) <
           std::tie(other.alone, other.with_dump, other.is_as_recorded);
  }
};

struct Masks {
  const Architecture* kernel = nullptr;  // Null if it has no description.
  uint64_t all = 0;                      // 0 if unknown.
  // `none` comes first. The standard masks that the architecture does not tell are left out.
  std::vector<Mask> list;
  size_t recorded = 0;  // The index of the recording's own.

  // As `truestack record --user-regs` takes it. In hexadecimal, if the registers have no names.
  std::string Spell(uint64_t bits) const;
};

// `task` is that of the recorded programs, or null. `named` are lists for --user-regs.
absl::StatusOr<Masks> ChooseMasks(const perf::Header& header, const Architecture* task,
                                  const std::vector<std::string>& named);

}  // namespace truestack
