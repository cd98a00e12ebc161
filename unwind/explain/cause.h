// Why one stack is not complete, judged with no truth.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "unwind/engine/walk/walk_step.h"
#include "unwind/output/sample_printer.h"

namespace truestack {

// Finer than Stop: each has its own remedy. docs/explain.md lists them.
enum class Cause : uint8_t {
  kShortDump,
  kUnreadableStack,
  kOtherStack,
  kBelowSp,
  kNoCallGraph,
  kMissingRegister,
  kLostRegister,
  kMissingFile,
  kWrongFile,
  kUnverifiedFile,
  kNoTable,
  kBadTable,
  kGeneratedCode,
  kNoFramePointer,
  kSkippedCaller,
  kDepthLimit,
  kUnmapped,
  kSwitchingStacks,
  kNoUserState,
  kUnknownArchitecture,
  kConverted,
};

std::string_view NameOf(Cause cause);

struct Diagnosis {
  Cause cause;
  size_t frame = 0;                // The one whose caller was not found.
  const Module* module = nullptr;  // Set if the remedy concerns one.
  std::string register_name;       // For the causes that concern one.
  uint64_t wanted_end = 0;         // For kShortDump: the end of the word that the dump lacks.
};

// Nothing if the stack is complete.
std::optional<Diagnosis> Diagnose(const UnwoundSample& sample, std::span<const WalkStep> steps);

// Why frames may be missing just before the frame at `index`, or why that one is only inferred.
Diagnosis DiagnoseGap(const UnwoundSample& sample, std::span<const WalkStep> steps, size_t index);

}  // namespace truestack
