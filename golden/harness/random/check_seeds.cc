// Checks the engine on a range of random programs, and prints each fault and the totals.
#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <map>

#include "absl/strings/numbers.h"
#include "generators/random_programs/random_program.h"
#include "golden/check/report/text.h"
#include "golden/harness/random/seed_check.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

class Totals {
 public:
  void Add(const SeedResult& result) {
    own_code_.Add(result.own_code);
    unrecoverable_ += result.unrecoverable;
    for (const Score& score : result.scores) {
      const auto [total, is_new] = scores_.try_emplace({score.capture, score.arch}, score);
      if (!is_new) total->second.Add(score);
    }
  }

  void Print() const {
    if (scores_.empty()) return;
    std::vector<Score> rows;
    rows.reserve(scores_.size());
    for (const auto& [key, score] : scores_) rows.push_back(score);
    fmt::print("{}\nWith the stack dump, {} of {} sites in the programs' own code are exact.\n",
               FormatScorecard(rows), own_code_.exact(), own_code_.graded());
    fmt::print("At {} of the others, the missing return address is nowhere in the capture.\n",
               unrecoverable_);
  }

 private:
  std::map<std::pair<std::string, std::string>, Score> scores_;
  Tally own_code_;
  uint64_t unrecoverable_ = 0;
};

absl::StatusOr<SeedResult> CompileAndCheck(uint64_t seed, const SeedBuild& build) {
  RETURN_IF_ERROR(Compile(build, RandomProgram(seed)));
  return CheckSeed(build);
}

// The files of a seed that fails stay, so that its commands can be run again.
int CheckSeeds(uint64_t first, uint64_t count, const std::string& directory) {
  Totals totals;
  uint64_t faulty = 0;
  uint64_t unchecked = 0;
  for (uint64_t seed = first; seed - first < count; ++seed) {
    const SeedBuild build = PlanBuild(seed, directory);
    const absl::StatusOr<SeedResult> result = CompileAndCheck(seed, build);
    if (result.ok()) totals.Add(*result);
    if (result.ok() && result->faults.empty()) {
      fmt::print(stderr, "seed {} ({}) passed\n", seed, build.name);
      for (const std::string& file : {build.source, build.program, build.unstripped})
        std::remove(file.c_str());
      continue;
    }
    ++(result.ok() ? faulty : unchecked);
    fmt::print("seed {} ({})\n{}\n{}\n", seed, build.name, build.ShellCommand(),
               result.ok() ? fmt::to_string(fmt::join(result->faults, ""))
                           : "not checked: " + std::string(result.status().message()));
    std::fflush(stdout);
  }
  totals.Print();
  fmt::print("{} seeds: {} passed, {} have faults, {} could not be checked.\n", count,
             count - faulty - unchecked, faulty, unchecked);
  if (faulty > 0) return 1;
  return unchecked > 0 ? 2 : 0;
}

}  // namespace
}  // namespace truestack

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken invariant throws.
int main(int argc, char** argv) {
  uint64_t first = 0;
  uint64_t count = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &first) || !absl::SimpleAtoi(argv[2], &count) ||
      count == 0) {
    fmt::print(stderr, "usage: check_seeds FIRST COUNT\n");
    return 2;
  }
  const absl::StatusOr<std::string> made = truestack::MakeUniqueDirectory("seeds");
  // Recordings name files by their real paths.
  std::error_code error;
  const std::string directory = made.ok() ? truestack::fs::canonical(*made, error) : "";
  if (directory.empty()) {
    fmt::print(stderr, "check_seeds: cannot make a temporary directory\n");
    return 2;
  }
  const int exit_code = truestack::CheckSeeds(first, count, directory);
  truestack::fs::remove(directory, error);  // Only if no seed left files in it.
  return exit_code;
}
