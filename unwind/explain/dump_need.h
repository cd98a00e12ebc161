// Estimates how many stack bytes the samples that were cut would have needed.
//
//   | arguments, environment |  <- the end of the mapping: at most this far
//   | outermost frame        |  <- where another sample's complete walk ended: this far
//   | ...                    |  <- the highest word that any walk on this stack wanted: at least
//   | the dump               |
//   +------------------------+  <- SP
#pragma once

#include <compare>
#include <map>
#include <set>
#include <vector>

#include "unwind/perf_data/records.h"

namespace truestack {

// The most that perf accepts: a record's size has 16 bits.
inline constexpr uint64_t kLargestDump = 65528;

// Whether the kernel copied all the stack bytes that it was asked for and had room for.
bool IsDumpFull(const perf::Record& sample);

struct DumpNeed {
  enum Basis : uint8_t { kMeasured, kUpperBound, kLowerBound };

  // Of the samples that a dump could hold: the most that one needs, and what is enough for 90%.
  uint64_t bytes = 0;
  uint64_t bytes_for_most = 0;
  Basis basis = kMeasured;    // The weakest among them.
  uint64_t beyond_limit = 0;  // Samples that no dump could hold.
  uint64_t deepest = 0;       // The most that one of those is known to need.

  // What to record with. 0 if no size would help.
  uint64_t Recommended() const;
};

// One sample that ran into the end of its dump.
struct CutStack {
  uint64_t memory;  // Shared by processes whose stacks are at the same addresses.
  uint64_t sp;
  uint64_t wanted_end;
  uint64_t mapping_end;  // 0 if unknown.
  uint64_t room;         // What the largest record leaves for the dump.

  auto operator<=>(const CutStack&) const = default;
};

class DumpEstimator {
 public:
  // Takes every record, before any call about it.
  void Apply(const perf::Record& record);
  void AddComplete(const perf::Record& sample, uint64_t top);
  CutStack AddCut(const perf::Record& sample, uint64_t sp, uint64_t wanted_end);

  DumpNeed OfAll() const { return Estimate(cuts_); }
  DumpNeed Of(const CutStack& cut) const { return Estimate({{cut, 1}}); }

 private:
  using Cuts = std::map<CutStack, uint64_t>;    // With their counts.
  using Place = std::pair<uint64_t, uint64_t>;  // A memory and an address.

  struct Process {
    uint64_t memory = 0;
    std::map<uint64_t, uint64_t> starts_by_end;  // Of the mappings that may be stacks.
  };

  Process& ProcessOf(int32_t pid);
  std::optional<uint64_t> TopAbove(const CutStack& cut) const;
  std::map<Place, uint64_t> KnownExtents() const;
  DumpNeed Estimate(const Cuts& cuts) const;

  std::map<int32_t, Process> processes_;
  uint64_t memories_ = 0;
  std::set<Place> tops_;
  Cuts cuts_;
};

}  // namespace truestack
