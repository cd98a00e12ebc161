// Counts the mutated tables that `audit` and `audit --static` find, and exits with 1 on a miss of
// a target. docs/accuracy.md has the method.
#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "absl/strings/numbers.h"
#include "bench/mutation/trial.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack::bench {
namespace {

constexpr int kMutantsOfEach = 40;

struct Counts {
  int mutants = 0;
  int found = 0;
  int found_statically = 0;

  void Add(const Outcome& outcome) {
    ++mutants;
    found += outcome.is_found ? 1 : 0;
    found_statically += outcome.is_found_statically ? 1 : 0;
  }
  double Share(int count) const { return 100.0 * count / std::max(mutants, 1); }
  std::string Text() const {
    return fmt::format("{:8} {:6.1f}% {:7.1f}%", mutants, Share(found), Share(found_statically));
  }
  bool Report(const char* which) const {
    const bool is_met = Share(found) >= 99 && Share(found_statically) >= 95;
    fmt::print("Of the mutants that {}, 99% and 95% should be found: {}.\n", which,
               is_met ? "met" : "MISSED");
    return is_met;
  }
};

struct Row {
  Counts changed;
  Counts misleading;
};

const char* Surprise(const Outcome& outcome) {
  if (outcome.misleads_gdb && !outcome.is_found) return "missed";
  if (outcome.is_found && !outcome.is_found_statically) return "missed by --static";
  if (outcome.is_found && !outcome.misleads_gdb) return "found, though gdb copes";
  return outcome.is_found_statically && !outcome.is_found ? "found only by --static" : nullptr;
}

absl::StatusOr<bool> Run(uint64_t first, uint64_t count, const char* kept) {
  std::map<std::string, Row> by_arch;
  std::map<std::string, Row> by_operation;
  Row all;
  int mutants = 0;
  int false_alarms = 0;
  for (uint64_t seed = first; seed - first < count; ++seed) {
    ASSIGN_OR_RETURN(const auto scratch, TemporaryDirectory::Create());
    ASSIGN_OR_RETURN(const Trial trial,
                     RunTrial(seed, kMutantsOfEach, kept != nullptr ? kept : scratch->path()));
    mutants += trial.mutants;
    false_alarms += trial.false_alarms;
    for (const Outcome& outcome : trial.outcomes) {
      for (Row* row : {&by_arch[trial.arch], &by_operation[outcome.operation], &all}) {
        row->changed.Add(outcome);
        if (outcome.misleads_gdb) row->misleading.Add(outcome);
      }
      if (const char* surprise = Surprise(outcome))
        fmt::print("{}: {}\n", surprise, outcome.description);
    }
    std::fflush(stdout);
  }
  fmt::print("\n{:10}{:^25}  {:^25}\n{:10}{}  {}\n", "", "change a rule that ran",
             "and mislead gdb", "", " mutants   audit --static", " mutants   audit --static");
  for (const auto& rows : {by_arch, by_operation, {{"all", all}}}) {
    for (const auto& [name, row] : rows)
      fmt::print("{:10}{}  {}\n", name, row.changed.Text(), row.misleading.Text());
  }
  fmt::print("\n{} more change no rule that ran, and {} of those got a finding.\n",
             mutants - all.changed.mutants, false_alarms);
  const bool finds_changes = all.changed.Report("change a rule");
  return all.misleading.Report("mislead gdb") && finds_changes && false_alarms == 0;
}

}  // namespace
}  // namespace truestack::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken invariant throws.
int main(int argc, char** argv) {
  uint64_t first = 0;
  uint64_t count = 0;
  if (argc < 3 || argc > 4 || !absl::SimpleAtoi(argv[1], &first) ||
      !absl::SimpleAtoi(argv[2], &count) || count == 0) {
    fmt::print(stderr, "usage: mutate FIRST_SEED COUNT [FOLDER_TO_KEEP_FILES_IN]\n");
    return 2;
  }
  const absl::StatusOr<bool> is_met = truestack::bench::Run(first, count, argv[3]);
  if (is_met.ok()) return *is_met ? 0 : 1;
  fmt::print(stderr, "mutate: {}\n", std::string(is_met.status().message()));
  return 2;
}
