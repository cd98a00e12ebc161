// The verdicts that a project has accepted, and how a check differs from them. docs/formats.md
// gives the file's format.
#pragma once

#include <set>

#include "absl/status/statusor.h"
#include "golden/check/blame/blame.h"

namespace truestack {

// For one architecture.
struct Baseline {
  struct Section {
    // With no culprits. An exact one has no counts, which would clutter diffs, unless IsLoader().
    FunctionScores functions;
    std::set<CulpritKey> causes;
  };

  std::string arch;
  std::string capture;
  std::map<std::string, Section> unwinders;  // By BaselineNames().
};

struct BaselineFile {
  std::vector<Baseline> architectures;
  // Version 1 was written when exec was not followed, so it says nothing of what ran after one.
  bool ends_at_exec = false;
};

// Which of the loader's instructions run depends on the length of every path, and on the
// environment. So its functions are compared only where they ran as before.
inline bool IsLoader(const FunctionKey& key) {
  return key.module.starts_with("ld-linux") || key.module.starts_with("ld-musl") ||
         key.module == "ld64.so";  // s390x's.
}

Baseline::Section SectionOf(const FunctionScores& functions);

// What a baseline calls these unwinders: a command loses its directories, and a peer its `@newest`,
// unless that confuses two.
std::vector<std::string> BaselineNames(const std::vector<std::string>& unwinders);

std::string FormatBaseline(std::vector<Baseline> architectures);
absl::StatusOr<BaselineFile> ReadBaseline(const std::string& path);

// A function that an unwinder does worse or better in than its baseline says.
struct FunctionChange {
  enum Kind : uint8_t {
    kWorse,
    kBetter,
    kNew,      // It has misses, but all for causes that the baseline has.
    kRenamed,  // It takes the place of a function that had as many misses.
    kRemoved,  // It had misses.
  };

  Kind kind;
  FunctionKey key;
  std::optional<FunctionScore> before;
  std::optional<FunctionScore> after;
  std::string old_name;
};

std::string_view NameOf(FunctionChange::Kind kind);

// The worse ones come first, and the largest of each kind. docs/ci.md gives the rules.
std::vector<FunctionChange> Compare(const Baseline::Section& baseline, const FunctionScores& now);

// Those of the baseline's modules that have no sample now.
std::set<std::string> ModulesNotRun(const Baseline::Section& baseline, const FunctionScores& now);

}  // namespace truestack
