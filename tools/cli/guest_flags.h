// The flags that say what to run under QEMU, and what to capture of it.
#pragma once

#include "generators/recorder/recorder.h"
#include "tools/cli/command.h"

namespace truestack::cli {

class GuestFlags {
 public:
  // A command that takes no samples has no flags for them.
  explicit GuestFlags(bool takes_samples = true) : takes_samples_(takes_samples) {}

  // Adds them after `flags`.
  std::vector<Flag> After(std::vector<Flag> flags);

  bool has_program() const { return !options_.guest.command.empty(); }
  const std::vector<std::string>& words() const { return options_.guest.command; }
  bool has_timeout() const { return timeout_.has_value(); }
  // Whether any was given that says how a run should go, which a recording may be held to as well.
  bool has_expectations() const { return expected_exit_ || allows_unrecorded_; }
  bool expects_exit() const { return expected_exit_.has_value(); }
  // Whether any flag was given that only makes sense with a program.
  bool has_settings() const;
  absl::StatusOr<RecorderOptions> Options() const;
  // The flags, or where none is given, what a recording says.
  absl::StatusOr<ExpectedEnd> Expected(ExpectedEnd otherwise) const;

 private:
  bool takes_samples_;
  RecorderOptions options_;
  std::optional<std::string> call_graph_;
  std::optional<uint64_t> seed_;
  std::optional<std::string> expected_exit_;
  bool allows_unrecorded_ = false;
  uint64_t period_ = UINT64_MAX;
  std::optional<double> timeout_;
};

}  // namespace truestack::cli
