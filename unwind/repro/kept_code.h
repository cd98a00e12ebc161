// Chooses the bytes of each module that a reproducer keeps.
#pragma once

#include <map>
#include <set>

#include "unwind/repro/address_ranges.h"
#include "unwind/repro/sample_excerpt.h"

namespace truestack {

// How far to go beyond what the engine reads, for the sake of engines that read other bytes.
struct Reach {
  uint64_t margin;         // On each side of all that is kept.
  uint64_t own_function;   // How much of a frame's function, on each side of its instruction.
  uint64_t read_function;  // The same, for any other function that is read.
  bool with_each_method;   // Also what the engine reads when it may use no tables.
};

// Link-time addresses.
using Instructions = std::map<const Module*, std::set<uint64_t>>;

// Of the engine's frames, and of the others.
Instructions InstructionsOfFrames(const UnwoundSample& sample, const SampleExcerpt& excerpt);

// By link-time address. Has an entry for each of the excerpt's modules that has a file.
std::map<const Module*, AddressRanges> ChooseCode(const UnwoundSample& sample,
                                                  const SampleExcerpt& excerpt, const Reach& reach);

}  // namespace truestack
