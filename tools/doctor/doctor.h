// `truestack doctor`: tries each outside program and file that an architecture uses.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"

namespace truestack {

struct Trial {
  enum Outcome : uint8_t {
    kWorks,
    kMissing,
    kFailed,       // It is there, and gave an error.
    kUntried,      // Something that the try needs does not work.
    kUnavailable,  // No command would add it.
  };

  std::string part;  // Such as "compiler" or "perf".
  Outcome outcome = kWorks;
  std::string detail;     // What was found, or the error.
  std::string remedy;     // A command, or empty.
  std::string more_json;  // Further members of its object, each after a comma.
  bool is_needed_to_record = false;

  bool is_trouble() const {
    return outcome == kFailed || (is_needed_to_record && outcome != kWorks);
  }
};

struct Checkup {
  std::string arch;
  std::vector<Trial> trials;

  bool has_trouble() const { return std::ranges::any_of(trials, &Trial::is_trouble); }
};

// An error only if the tries themselves cannot be set up.
absl::StatusOr<Checkup> Examine(const Architecture& arch);

std::string CheckupText(const Checkup& checkup);
std::string CheckupJson(const std::vector<Checkup>& checkups);

}  // namespace truestack
