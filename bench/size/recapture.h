// The captures that `size` tries: register masks as perf would widen them, and what the kernel
// would have written for a sample under one of them and another dump size.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"
#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/read/record_decoder.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/task_table.h"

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
  uint64_t added_to_fp = 0;              // By `perf record --call-graph fp`.
  // `none` comes first. The standard masks that the architecture does not tell are left out.
  std::vector<Mask> list;
  size_t recorded = 0;  // The index of the recording's own.

  // As `truestack record --user-regs` takes it. In hexadecimal, if the registers have no names.
  std::string Spell(uint64_t bits) const;
};

// `task` is that of the recorded programs, or null. `named` are lists for --user-regs.
absl::StatusOr<Masks> ChooseMasks(const perf::Header& header, const Architecture* task,
                                  const std::vector<std::string>& named);

// A size in bytes, or nothing for each event's own call-graph mode and dump size.
using DumpSize = std::optional<uint32_t>;

struct Shape {
  uint64_t registers = 0;
  bool has_dump = false;  // Whether the event asks for one.
  size_t dump = 0;        // The room that this sample has for it.
  size_t stack = 0;       // How many of the recorded stack bytes it holds.
  size_t size = 0;        // Of the record.
  bool lacks_registers = false;
  bool lacks_stack = false;    // The kernel would have copied more than the recording has.
  bool lacks_padding = false;  // What the kernel leaves in the rest of a dump is not known.
};

class Recapture {
 public:
  // With `is_by_perf`, DWARF mode brings the further fields that perf asks for with it.
  Recapture(const perf::Record& record, const Task& task, std::endian order, bool is_by_perf);

  // False for the idle task and kernel threads.
  bool has_user_state() const { return has_user_state_; }
  Shape ShapeUnder(const Mask& mask, DumpSize dump) const;

  // These need a shape that lacks no register, and Encode() one that lacks no padding.
  void Encode(const Shape& shape, ByteWriter& out) const;
  // The result points into `event` and `registers`, which this sets.
  perf::Sample Sample(const Shape& shape, perf::Event& event,
                      std::vector<uint64_t>& registers) const;

 private:
  size_t RoomForDump(size_t asked, size_t size_of_others) const;
  template <typename Take>
  void ForEachRegister(uint64_t mask, Take take) const;

  const perf::Record& record_;
  const perf::Sample& sample_;
  const perf::Event& event_;
  perf::SampleFields fields_;
  bool has_user_state_;
  size_t size_in_dwarf_mode_ = 0;  // Without registers and dump, for an event that has no dump.
  size_t dump_limit_ = SIZE_MAX;
};

}  // namespace truestack
