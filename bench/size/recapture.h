// What the kernel would have written for a sample under another mask and dump size.
#pragma once

#include <optional>
#include <vector>

#include "bench/size/masks.h"
#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/sample_fields.h"
#include "unwind/process/task_table.h"

namespace truestack {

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
