// `truestack check`, beside plain QEMU and beside gdb.
#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/speed/inputs.h"
#include "bench/speed/timed_command.h"
#include "generators/recorder/qemu_process.h"
#include "generators/witnesses/gdb_session.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

absl::StatusOr<double> CountInReport(TimedCommand& check, const char* key) {
  const std::string report = ScratchPath("report.json");
  RETURN_IF_ERROR(check.Run(report).status());
  return nlohmann::json::parse(std::ifstream(report)).at(key).get<double>();
}

absl::Status CompareWithQemu(Contest& contest, const Architecture& arch, const std::string& kind) {
  const auto program = [&](int rounds) {
    return Words{"bench/speed/long_run." + std::string(arch.name), kind, std::to_string(rounds)};
  };
  const auto plainly = [&](int rounds) -> absl::StatusOr<TimedCommand> {
    ASSIGN_OR_RETURN(const Guest guest, PrepareGuest({.command = program(rounds)}));
    return TimedCommand(QemuCommand(guest, {}).arguments);
  };
  // Enough for plain QEMU to take over a second on this machine.
  int rounds = 1;
  for (double seconds = 0; seconds < 1.05;) {
    rounds = seconds < 0.3 ? rounds * 3 : static_cast<int>(rounds * 1.2 / seconds) + 1;
    ASSIGN_OR_RETURN(TimedCommand trial, plainly(rounds));
    ASSIGN_OR_RETURN(seconds, trial.Run());
  }
  ASSIGN_OR_RETURN(TimedCommand qemu, plainly(rounds));
  TimedCommand check(Joined({kTruestack, "check", "--"}, program(rounds)));
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({check.AsContender(), qemu.AsContender()}));
  contest.Report("check s", seconds[0]);
  contest.Report("QEMU s", seconds[1]);
  contest.ReportAtMost("ratio", seconds[0] / seconds[1], 25);
  return absl::OkStatus();
}

// The seconds for one step and one backtrace, timed inside gdb, so that its start does not count.
absl::StatusOr<double> StepWithGdb(const Guest& guest) {
  ASSIGN_OR_RETURN(const CommandResult gdb,
                   RunUnderGdb(guest, ScratchPath("stub"), "bench/speed/step_with_gdb.py"));
  constexpr std::string_view kLead = "seconds per step:";
  const size_t found = gdb.output.rfind(kLead);
  if (found == std::string::npos) return absl::AbortedError("gdb failed: " + gdb.errors);
  return std::stod(gdb.output.substr(found + kLead.size()));
}

absl::Status CompareWithGdb(Contest& contest, const Architecture& arch) {
  ASSIGN_OR_RETURN(const Guest guest, PrepareGuest({.command = {WorkloadOf(arch)}}));
  TimedCommand check({kTruestack, "check", "--json", "-c", "1", "--", WorkloadOf(arch)});
  ASSIGN_OR_RETURN(const double samples, CountInReport(check, "samples"));
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({check.AsContender(), [&] { return StepWithGdb(guest); }}));
  contest.Report("check samples/s", samples / seconds[0]);
  contest.Report("gdb steps/s", 1 / seconds[1]);
  contest.ReportAtLeast("ratio", samples / seconds[0] * seconds[1], 1000);
  return absl::OkStatus();
}

}  // namespace

void AddCheckContests() {
  for (const Architecture* arch : Architectures()) {
    const std::string prefix = "check/" + std::string(arch->name) + "/";
    for (const std::string kind : {"calls", "loop"}) {
      AddContest(prefix + kind, 1,
                 [arch, kind](Contest& contest) { return CompareWithQemu(contest, *arch, kind); });
    }
    AddContest(prefix + "every-instruction", 1,
               [arch](Contest& contest) { return CompareWithGdb(contest, *arch); });
  }
}

}  // namespace truestack::bench
