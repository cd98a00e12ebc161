// What `size` found: a row for each mask and dump size, and the one to advise.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bench/size/recapture.h"
#include "bench/size/stack_trials.h"

namespace truestack {

struct RecordedBytes {
  uint64_t samples = 0;
  uint64_t file = 0;
};

struct SizeRow {
  std::string mask;
  uint64_t registers = 0;
  uint32_t dump = 0;  // 0 for frame pointers, or no call graph.
  RecordedBytes plain;
  // These two are unknown where the recording lacks something that the row holds.
  std::optional<RecordedBytes> compressed;
  std::optional<Accuracy> accuracy;
};

// The rows of one dump size, in the order of the masks, so `none` comes first.
using SizeRows = std::vector<SizeRow>;

struct SizeReport {
  std::string arch;
  std::string unwinder;
  Masks masks;
  uint64_t samples = 0;
  uint64_t samples_with_user_state = 0;
  bool has_call_graph = false;
  bool has_stack_bytes = false;
  bool is_converted = false;
  bool has_truth = false;
  bool has_weights = false;
  bool is_compression_estimated = false;
  // Of the stacks from the recording's own capture.
  uint64_t stacks_in_missing_files = 0;
  uint64_t stacks_cut_by_dump = 0;

  std::set<uint32_t> asked_dumps;  // By --dump-size.
  std::vector<SizeRows> by_dump;   // Smallest first.
  size_t own_dump = 0;  // The index of the recording's own call-graph mode and dump size.

  const SizeRows& own_rows() const { return by_dump[own_dump]; }
  const SizeRow& recorded() const { return own_rows()[masks.recorded]; }
  std::string CallGraphOf(const SizeRow& row) const {
    return row.dump != 0 ? "dwarf," + std::to_string(row.dump) : has_call_graph ? "fp" : "none";
  }
};

// 0 if the whole is.
inline double Ratio(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// 0.1 for a tenth more.
inline double Overhead(uint64_t bytes, uint64_t base) {
  return base == 0 ? 0 : Ratio(bytes, base) - 1;
}

struct CaptureAdvice {
  const SizeRow* row;  // In the report. The recording's own, if no other will do.
  std::string command;
  std::vector<std::string> notes;  // Sentences that say what it rests on.
};

// The cheapest capture that perf can be asked for and that keeps the recording's accuracy.
CaptureAdvice Advise(const SizeReport& report);

}  // namespace truestack
