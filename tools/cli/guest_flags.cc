#include "tools/cli/guest_flags.h"

#include "unwind/io/status_macros.h"

namespace truestack::cli {

std::vector<Flag> GuestFlags::After(std::vector<Flag> flags) {
  GuestOptions& guest = options_.guest;
  if (takes_samples_) {
    flags.insert(
        flags.end(),
        {
            {"--call-graph", "MODE", "dwarf[,BYTES] or fp (default: dwarf,8192)", &call_graph_},
            {"--user-regs", "LIST", "all, none, or perf's register names",
             &options_.capture.user_registers},
            {"-c,--count", "N", "Sample every Nth instruction (default: every site once)",
             &period_},
            {"--kernel-64", "", "Record a 32-bit program as a 64-bit kernel would",
             &options_.capture.as_64_bit_kernel},
        });
  }
  flags.insert(
      flags.end(),
      {
          {"--trace", "GLOB", "Trace only programs with such a name or path; may be repeated",
           &options_.programs.traced},
          {"--no-trace", "GLOB", "Do not trace these, but still follow their children",
           &options_.programs.untraced},
          {"-L,--sysroot", "DIR", "The guest's loader and libraries; one for each architecture",
           &guest.sysroots},
          {"-E,--env", "NAME=VALUE", "Add to the guest's small, fixed environment",
           &guest.environment},
          {"--inherit-env", "", "Give the guest this environment in place of the fixed one",
           &guest.inherits_environment},
          {"--cpu", "MODEL", "QEMU's CPU model", &guest.cpu},
          {"--qemu", "PROGRAM",
           "The QEMU to run, or a directory of them (default: truestack's own)",
           &guest.qemu.program},
          {"--recorder", "KIND", "plugin, stub (slow), or auto (default: auto)",
           &guest.qemu.recorder},
          {"--seed", "N",
           takes_samples_
               ? "Make the guest's random bytes repeat (default: real ones; 1 with a baseline)"
               : "Make the guest's random bytes repeat (default: real ones)",
           &seed_},
          {"--expect-exit", "HOW", "A status, a signal's name, timeout, or any (default: 0)",
           &expected_exit_},
          {"--allow-unrecorded", "", "Pass although the guest runs a program that is not followed",
           &allows_unrecorded_},
          {"--timeout", "SECONDS", "Stop the guest after this long; 0 for never (default: 600)",
           &timeout_},
          {"program", "WORD", "The program and its arguments, after --", &guest.command},
      });
  return flags;
}

bool GuestFlags::has_settings() const {
  const GuestOptions& guest = options_.guest;
  return call_graph_ || options_.capture.as_64_bit_kernel || options_.capture.user_registers ||
         period_ != UINT64_MAX || !guest.sysroots.empty() || guest.cpu ||
         guest.inherits_environment || !options_.programs.traced.empty() ||
         !options_.programs.untraced.empty() || !guest.environment.empty() || guest.qemu.program ||
         guest.qemu.recorder;
}

absl::StatusOr<ExpectedEnd> GuestFlags::Expected(ExpectedEnd otherwise) const {
  otherwise.allows_unrecorded |= allows_unrecorded_;
  if (!expected_exit_) return otherwise;
  otherwise.ending = Ending::Parse(*expected_exit_);
  if (otherwise.ending || *expected_exit_ == "any") return otherwise;
  return absl::InvalidArgumentError(
      "--expect-exit " + *expected_exit_ +
      ": expected a status from 0 to 255, a signal such as SIGABRT, timeout, or any");
}

absl::StatusOr<RecorderOptions> GuestFlags::Options() const {
  if (!has_program()) return absl::InvalidArgumentError("name a program to run, after --");
  if (period_ == 0) return absl::InvalidArgumentError("-c: must be at least 1");
  RecorderOptions options = options_;
  if (call_graph_) options.capture.call_graph = *call_graph_;
  if (period_ != UINT64_MAX) options.capture.period = period_;
  if (timeout_) options.timeout = std::chrono::duration<double>(*timeout_);
  options.guest.seed = seed_;
  ASSIGN_OR_RETURN(options.expected, Expected({}));
  options.announce = PrintMessage;
  return options;
}

}  // namespace truestack::cli
