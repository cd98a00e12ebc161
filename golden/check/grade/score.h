// What a check found: verdicts added up, by unwinder and by module.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generators/truth/guest_end.h"
#include "golden/check/grade/verdict.h"

namespace truestack {

class Tally {
 public:
  void Add(Verdict verdict, uint64_t weight = 1) {
    counts_[static_cast<size_t>(verdict)] += weight;
  }
  void Add(const Tally& other) {
    for (size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
  }

  uint64_t operator[](Verdict verdict) const { return counts_[static_cast<size_t>(verdict)]; }
  uint64_t exact() const { return (*this)[Verdict::kExact]; }
  uint64_t incomplete() const { return (*this)[Verdict::kCut] + (*this)[Verdict::kGap]; }
  uint64_t silent() const { return (*this)[Verdict::kSilent]; }
  uint64_t wrong() const { return (*this)[Verdict::kWrong]; }
  uint64_t graded() const { return exact() + incomplete() + silent() + wrong(); }
  bool failed() const { return silent() + wrong() > 0; }

 private:
  std::array<uint64_t, static_cast<size_t>(Verdict::kUngraded) + 1> counts_{};
};

// One unwinder's result on one architecture and capture.
struct Score {
  std::string arch;
  std::string capture;
  uint64_t instructions = 0;
  bool by_site = true;  // False if samples were taken with a period.
  Tally samples;
  Tally weighted;  // By how often each site ran.
  // The sites that a call returns to, which is all that an exception needs of an unwinder. They are
  // counted only where a peer is graded.
  Tally at_calls;
  uint64_t exact_and_complete = 0;
  uint64_t right_callers = 0;  // Samples whose second frame, or lack of one, is true.
  uint64_t refuted = 0;        // Of the ungraded samples, those whose truth a later return refuted.
  // Of the wrong samples, those at which an unwinder inside the process crashed or hung.
  uint64_t crashes = 0;
  uint64_t hangs = 0;
  std::optional<uint64_t> first_accident;

  void Add(const Score& other) {
    crashes += other.crashes;
    hangs += other.hangs;
    if (!first_accident) first_accident = other.first_accident;
    instructions += other.instructions;
    samples.Add(other.samples);
    weighted.Add(other.weighted);
    at_calls.Add(other.at_calls);
    exact_and_complete += other.exact_and_complete;
    right_callers += other.right_callers;
    refuted += other.refuted;
  }
};

// The capture of an unwinder that ran inside the process.
inline constexpr std::string_view kWholeProcess = "process";

inline constexpr std::string_view kEngineName = "engine";

enum class UnwinderStatus : uint8_t {
  kGraded,
  kNotInstalled,  // It has no score.
  // These have a score, in which a sample without an answer is incomplete.
  kCrashed,
  kHung,
};

// As in JSON: "graded", "not-installed", "crashed" or "hung".
std::string_view NameOf(UnwinderStatus status);

struct PeerReport {
  std::string version;
  UnwinderStatus status = UnwinderStatus::kGraded;
  std::string message;        // What went wrong, or what to install.
  uint64_t unanswered = 0;    // Samples.
  bool has_no_build = false;  // It is not installed, and cannot be for this architecture.
};

struct UnwinderResult : PeerReport {
  std::string name;
  Score score;
  std::map<std::string, Tally> modules;   // By the module that each sample's PC is in.
  std::map<std::string, Tally> programs;  // By the name of the program that each sample is of.

  bool has_score() const { return status != UnwinderStatus::kNotInstalled; }
  // Whether it is the engine, as opposed to a peer or another form of it, and wrong or silent.
  bool fails_check() const;
  // Another program's result. The first trouble is the one kept.
  void Add(const UnwinderResult& other);
};

// A mapped file that could not be read, or is another build.
struct UnusableFile {
  std::string path;
  bool is_missing;
  uint64_t samples;  // Whose stacks reach it.
};

struct CheckResult {
  // Copies from the first unwinder that has a score, for the callers that grade only one.
  Score score;
  std::map<std::string, Tally> modules;
  std::vector<UnwinderResult> unwinders;  // In the order named.
  GuestEnd guest;
  std::vector<UnusableFile> unusable_files;
  bool is_stored = false;                // As opposed to a program that has just run.
  std::map<std::string, uint64_t> runs;  // How often each program was started.
  RefutedSamples refuted;
  // The above is of the first architecture that was traced. Only that has these.
  std::vector<CheckResult> other_architectures;

  void TakeFirstScore();
  // This one, and then the others.
  std::vector<const CheckResult*> Architectures() const;
  bool engine_failed() const;
};

// A share as text. It rounds down, so that 100% means all. A share of nothing is "-".
std::string Percent(uint64_t part, uint64_t whole, int decimals = 2);

}  // namespace truestack
