// What `truestack doctor` found.
#pragma once

#include <string>
#include <vector>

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
  std::string detail;  // What was found, or the error.
  std::string remedy;  // A command, or empty.
  bool is_needed_to_record = false;

  bool is_trouble() const {
    return outcome == kFailed || (is_needed_to_record && outcome != kWorks);
  }
};

struct Checkup {
  std::string arch;
  std::vector<Trial> trials;
};

std::string CheckupText(const Checkup& checkup);
std::string CheckupJson(const std::vector<Checkup>& checkups);

}  // namespace truestack
