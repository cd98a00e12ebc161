// One unwinder's misses, grouped by function and reason, and its verdicts by sampled function.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "golden/naming/function_key.h"

namespace truestack {

// Whose fault a miss is.
enum class BlameCause : uint8_t { kCapture, kTable, kUnwinder };

inline constexpr std::array kCauses = {BlameCause::kCapture, BlameCause::kTable,
                                       BlameCause::kUnwinder};

// Why an unwinder missed a frame.
enum class Reason : uint8_t {
  kStackBytes,
  kRegister,
  // The files are the rest of an unwinder's input, so these two count against the capture.
  kMissingFile,
  kWrongFile,
  kNoTable,
  kWrongTable,
  kUnwinder,
};

inline constexpr std::array<std::string_view, 7> kReasonNames = {
    "stack-bytes", "register", "missing-file", "wrong-file", "no-table", "wrong-table", "unwinder"};

constexpr BlameCause CauseOf(Reason reason) {
  if (reason == Reason::kUnwinder) return BlameCause::kUnwinder;
  return reason >= Reason::kNoTable ? BlameCause::kTable : BlameCause::kCapture;
}

constexpr std::string_view NameOf(Reason reason) {
  return kReasonNames[static_cast<size_t>(reason)];
}

constexpr std::string_view NameOf(BlameCause cause) {
  return std::array{"capture", "table", "unwinder"}[static_cast<size_t>(cause)];
}

constexpr std::optional<Reason> ReasonNamed(std::string_view name) {
  for (size_t i = 0; i < kReasonNames.size(); ++i) {
    if (kReasonNames[i] == name) return static_cast<Reason>(i);
  }
  return std::nullopt;
}

// Counts of verdicts, from the best to the worst.
struct Grades {
  enum Level : uint8_t { kExact, kIncomplete, kSilent, kWrong };

  std::array<uint64_t, 4> counts{};

  uint64_t AtLeast(int level) const {
    return std::accumulate(counts.begin() + level, counts.end(), uint64_t{0});
  }
  uint64_t total() const { return AtLeast(kExact); }
  uint64_t missed() const { return AtLeast(kIncomplete); }
  uint64_t failed() const { return AtLeast(kSilent); }
  void Add(const Grades& other) {
    for (size_t i = 0; i < counts.size(); ++i) counts[i] += other.counts[i];
  }
  bool operator==(const Grades&) const = default;
};

struct BlamedInstruction {
  uint64_t address = 0;  // As the file was linked, or an offset if there is no file.
  std::string disassembly;
  Grades samples;

  // The rest is of the first sample with the worst verdict.
  uint64_t sample = 0;
  std::string note;
  std::string table_rule;  // These two are empty unless the table is wrong.
  std::string true_rule;
  // Lines of the true frame, a tab and the unwound one. Many samples share all but the first line.
  std::string first_frames;
  std::shared_ptr<const std::string> outer_frames;
};

// The function in which walks went wrong or stopped, for one reason.
struct Culprit {
  std::string module;
  std::string function;
  uint64_t start = 0;
  Reason reason = Reason::kUnwinder;
  Grades samples;
  uint64_t stack_bytes = 0;                     // That would take every walk past it, or 0.
  std::vector<BlamedInstruction> instructions;  // Largest first.
  std::map<uint64_t, std::string> nearby_code;
  bool is_users = false;  // Neither the system's, nor added by the toolchain.
};

struct CulpritKey {
  FunctionKey function;
  Reason reason;

  auto operator<=>(const CulpritKey&) const = default;
};

// The samples whose PC is in one function.
struct FunctionScore {
  Grades samples;
  Grades instructions;                      // Each counts once, with its worst verdict.
  std::map<CulpritKey, uint64_t> culprits;  // With the samples that each spoiled.
};

using FunctionScores = std::map<FunctionKey, FunctionScore>;

struct Blame {
  std::vector<Culprit> culprits;  // Largest first.
  FunctionScores functions;

  // What the user can mend comes first, and of that the wrong tables.
  std::vector<const Culprit*> InOrderOfInterest() const {
    std::vector<const Culprit*> ordered;
    ordered.reserve(culprits.size());
    for (const Culprit& culprit : culprits) ordered.push_back(&culprit);
    std::ranges::stable_sort(ordered, {}, [](const Culprit* one) {
      return std::pair(!one->is_users, !one->is_users || one->reason != Reason::kWrongTable);
    });
    return ordered;
  }

  uint64_t SamplesOf(BlameCause cause) const {
    uint64_t samples = 0;
    for (const Culprit& culprit : culprits)
      samples += CauseOf(culprit.reason) == cause ? culprit.samples.total() : 0;
    return samples;
  }
};

}  // namespace truestack
