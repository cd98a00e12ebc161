// What `truestack explain` finds, as plain data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "unwind/explain/cause.h"
#include "unwind/explain/dump_need.h"

namespace truestack {

struct NamedCount {
  std::string name;
  uint64_t samples = 0;
};

// The samples that are incomplete for one cause, in one module where that matters.
struct Finding {
  Cause cause;
  uint64_t samples = 0;
  uint64_t first_sample = 0;
  std::vector<NamedCount> functions;  // Where most of them stop.
  // These are empty, or 0, where the cause has no use for them.
  std::string module;
  std::string build_id;  // The recorded one, in hex.
  std::string refusal;   // Which file was found for the module, and why it will not do.
  std::string register_name;
  uint64_t dump_size = 0;
  std::optional<DumpNeed> need;
};

struct ExplainedStep {
  std::string source;  // Such as ".eh_frame".
  std::string rule;
  std::vector<std::string_view> evidence;
  std::vector<std::pair<std::string, uint64_t>> registers;  // Those that the rule starts from.
  std::vector<StackRead> reads;
  std::optional<uint64_t> refused_caller;
};

struct ExplainedFrame {
  Frame frame;  // Without its module, which is gone by now.
  Symbolized name;
  std::optional<ExplainedStep> step;  // From this frame to the next.
};

struct ExplainedSample {
  uint64_t number = 0;
  int32_t pid = 0;
  int32_t tid = 0;
  uint64_t time = 0;
  std::string comm;
  std::optional<uint64_t> sp;
  uint64_t stack_bytes = 0;
  std::vector<ExplainedFrame> frames;
  Stop stop = Stop::kOutermost;
  std::optional<Finding> finding;  // Nothing if it is complete.
};

struct Explanation {
  uint64_t samples = 0;
  uint64_t complete = 0;
  uint64_t deepest_complete = 0;  // In stack bytes. 0 with no dumps.
  std::vector<Finding> findings;  // Largest first.
  // Modules whose code had to be analysed for want of a table, by the samples that pass there.
  std::vector<NamedCount> without_tables;
  std::optional<ExplainedSample> sample;

  double Percent(uint64_t count) const { return samples == 0 ? 0 : 100.0 * count / samples; }
};

}  // namespace truestack
