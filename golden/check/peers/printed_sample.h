// Parses what a peer prints: truestack's JSON lines, or the text of `perf script`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "golden/check/grade/peer.h"

namespace truestack {

struct PrintedFrame {
  uint64_t address = 0;
  std::string module;        // In perf's text, where the address is then an offset in that file.
  size_t inlined_lines = 0;  // As in PeerFrame, as is the next.
  bool after_gap = false;
};

struct PrintedSample {
  std::optional<uint64_t> microseconds;
  std::vector<PrintedFrame> frames;
  PeerEnding ending = PeerEnding::kUnsaid;
  bool is_perf_text = false;
};

// An error says what is wrong with the line, and not where it is.
absl::StatusOr<PrintedSample> ParseJsonLine(std::string_view line);
// Nothing unless the line has a time, as the first one of a sample does.
std::optional<PrintedSample> ParsePerfHeading(std::string_view line);
absl::Status AddPerfFrame(std::string_view line, PrintedSample& sample);

// Turns what was printed for `capture` into virtual addresses.
void ToPeerStack(const PrintedSample& printed, const Task& task, const perf::Sample& capture,
                 PeerStack& stack);

}  // namespace truestack
