// The flags that say what to run and what to capture, which `record` and `check` share.
#pragma once

#include "generators/recorder/recorder.h"
#include "tools/cli/command.h"

namespace truestack::cli {

class GuestFlags {
 public:
  // Adds them after `flags`.
  std::vector<Flag> After(std::vector<Flag> flags);

  bool has_program() const { return !options_.guest.command.empty(); }
  const std::vector<std::string>& command() const { return options_.guest.command; }
  // Whether any flag was given that only makes sense with a program.
  bool has_settings() const;
  absl::StatusOr<RecorderOptions> Options() const;
  // The flags, or where none is given, what a recording says.
  absl::StatusOr<ExpectedEnd> Expected(ExpectedEnd otherwise) const;

 private:
  RecorderOptions options_;
  std::optional<std::string> call_graph_;
  std::optional<uint64_t> seed_;
  std::optional<std::string> expected_exit_;
  bool allows_unrecorded_ = false;
  uint64_t period_ = UINT64_MAX;
  double timeout_ = options_.timeout.count();
};

}  // namespace truestack::cli
