// A program as a peer: it reads a perf.data, and prints its samples in order, as truestack's JSON
// lines or as the text of `perf script`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "golden/check/grade/entrant.h"
#include "golden/check/peers/peer_process.h"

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

// Turns what was printed for `capture` into virtual addresses.
void ToPeerStack(const PrintedSample& printed, const Task& task, const perf::Sample& capture,
                 PeerStack& stack);

// `name` is for the error that malformed output gives.
std::unique_ptr<Peer> StartPrintingPeer(std::string name, const PeerCommand& command,
                                        std::string version, Seconds patience);

}  // namespace truestack
