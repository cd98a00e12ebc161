// The flags that choose what is graded.
#pragma once

#include "golden/peers/unwinder_list.h"
#include "tools/cli/command.h"

namespace truestack::cli {

class UnwinderFlags {
 public:
  std::vector<Flag> After(std::vector<Flag> flags) {
    flags.push_back({"--unwinder", "LIST",
                     "What to grade: some of " + UnwinderNames() + " (default: engine)", &list_});
    flags.push_back({"--peer-timeout", "SECONDS",
                     "A peer that gives no sample for this long has hung (default: 30)",
                     &patience_});
    return flags;
  }

  absl::StatusOr<std::vector<Entrant>> Unwinders() const {
    return ParseUnwinders(list_, std::chrono::duration<double>(patience_));
  }

 private:
  std::string list_ = "engine";
  double patience_ = 30;
};

}  // namespace truestack::cli
