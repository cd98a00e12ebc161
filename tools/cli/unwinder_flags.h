// The flags that choose what is graded.
#pragma once

#include "golden/check/peers/unwinder_list.h"
#include "tools/cli/command.h"

namespace truestack::cli {

class UnwinderFlags {
 public:
  UnwinderFlags() = default;
  // For a command that describes --unwinder in its own way. The names follow `lead`.
  UnwinderFlags(std::string value_name, std::string lead)
      : value_name_(std::move(value_name)), lead_(std::move(lead)) {}

  std::vector<Flag> After(std::vector<Flag> flags) {
    flags.push_back(
        {"--unwinder", value_name_, lead_ + UnwinderNames() + " (default: engine)", &list_});
    flags.push_back({"--peer-timeout", "SECONDS",
                     "A peer that gives no sample for this long has hung (default: 30)",
                     &patience_});
    return flags;
  }

  absl::StatusOr<std::vector<Entrant>> Unwinders() const {
    return ParseUnwinders(list_, std::chrono::duration<double>(patience_));
  }

 private:
  std::string value_name_ = "LIST";
  std::string lead_ = "What to grade: some of ";
  std::string list_ = "engine";
  double patience_ = 30;
};

}  // namespace truestack::cli
