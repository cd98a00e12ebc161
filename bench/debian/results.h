// Adds up the runs of a group of programs, as tables and against the accuracy that the engine must
// reach.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "golden/check/grade/score.h"

namespace truestack {

// perf's largest dump, with the rest of any stack that is deeper.
inline constexpr std::string_view kWholeStack = "whole";

// Each has its own targets.
enum class Runtime : uint8_t { kC, kGo, kMusl, kLuaJit, kNode };

inline std::string_view NameOf(Runtime runtime) {
  return std::array{"C and C++", "Go", "musl", "LuaJIT", "node"}[static_cast<size_t>(runtime)];
}

// One sentence for each target that `score` misses.
std::vector<std::string> MissedTargets(const Score& score, Runtime runtime = Runtime::kC);

class Results {
 public:
  explicit Results(Runtime runtime = Runtime::kC) : runtime_(runtime) {}

  // `modules` is keyed by path.
  void Add(const std::string& program, const Score& score,
           const std::map<std::string, Tally>& modules);

  // For each capture, a row for each program and architecture. Then one for each module.
  std::string Format() const;

  // Each architecture is judged on the sum of its programs, with the whole stack captured.
  std::vector<std::string> Misses() const;

 private:
  struct ArchResults {
    std::vector<std::pair<std::string, Score>> programs;
    Score total;
    std::map<std::string, Tally> modules;  // By file name.
  };

  Runtime runtime_;
  // By capture, then by architecture.
  std::map<std::string, std::map<std::string, ArchResults>, std::less<>> captures_;
};

}  // namespace truestack
