#include "golden/peers/unwinder_list.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "golden/blame/auditor.h"
#include "tools/libraries/status_macros.h"

namespace truestack {
namespace {

// Another form of the engine is a name with an `adjust_engine`.
std::vector<Entrant> EngineForms() {
  return {
      Entrant(),
      {.name = "tables", .adjust_engine = UseTablesAlone},
  };
}

absl::StatusOr<Entrant> EntrantNamed(const std::string& name) {
  std::string names;
  for (const Entrant& entrant : EngineForms()) {
    if (entrant.name == name) return entrant;
    absl::StrAppend(&names, names.empty() ? "" : ", ", entrant.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--unwinder: no unwinder '", name, "'; use some of ", names));
}

}  // namespace

absl::StatusOr<std::vector<Entrant>> ParseUnwinders(const std::string& list,
                                                    std::chrono::duration<double> /*patience*/) {
  std::vector<Entrant> entrants;
  for (const absl::string_view word : absl::StrSplit(list, ',')) {
    const std::string name(absl::StripAsciiWhitespace(word));
    if (std::ranges::find(entrants, name, &Entrant::name) != entrants.end())
      return absl::InvalidArgumentError("--unwinder: " + name + " is named twice");
    ASSIGN_OR_RETURN(entrants.emplace_back(), EntrantNamed(name));
  }
  return entrants;
}

}  // namespace truestack
