// The commands that run a guest, beside their peers: `check` beside plain QEMU, gdb and an earlier
// truestack, `audit` beside plain QEMU and readelf, and `record` with and without compression.
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/speed/contest.h"
#include "bench/speed/inputs.h"
#include "generators/recorder/guest/bundle.h"
#include "generators/recorder/guest/qemu_process.h"
#include "generators/witnesses/gdb_session.h"
#include "unwind/io/child_process.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

double CountIn(const std::string& report, const char* pointer) {
  return nlohmann::json::parse(std::ifstream(report))
      .at(nlohmann::json::json_pointer(pointer))
      .get<double>();
}

// `command` comes before the program. It may take `limit` times as long as plain QEMU.
absl::Status CompareWithQemu(Contest& contest, const Architecture& arch, const std::string& kind,
                             const std::string& command, double limit) {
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
  TimedCommand check(Joined({kTruestack, command, "--"}, program(rounds)));
  ASSIGN_OR_RETURN(const auto seconds, contest.TakeTurns({check.AsContender(ScratchPath("ours")),
                                                          qemu.AsContender(ScratchPath("plain"))}));
  // The guest prints what it has worked out.
  const std::string result = ReadWholeFile(ScratchPath("plain")).value_or("");
  if (result.empty() ||
      (check.errors() + ReadWholeFile(ScratchPath("ours")).value_or("")).find(result) ==
          std::string::npos)
    return absl::AbortedError("the guest's result differs from that under plain QEMU");
  contest.Report(command + " s", seconds[0]);
  contest.Report("QEMU s", seconds[1]);
  contest.ReportAtMost("ratio", seconds[0] / seconds[1], limit);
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

absl::Status CompareEveryInstruction(Contest& contest, const Architecture& arch,
                                     const std::string& earlier) {
  ASSIGN_OR_RETURN(const Guest guest, PrepareGuest({.command = {WorkloadOf(arch)}}));
  const Words words = {"check", "--json", "--seed", "1", "-c", "1", "--", WorkloadOf(arch)};
  TimedCommand check(Joined({kTruestack}, words));
  TimedCommand other(Joined({earlier}, words));
  std::vector<Contest::Contender> contenders = {check.AsContender(ScratchPath("now.json")),
                                                [&] { return StepWithGdb(guest); }};
  if (!earlier.empty()) contenders.push_back(other.AsContender(ScratchPath("earlier.json")));
  ASSIGN_OR_RETURN(const auto seconds, contest.TakeTurns(contenders));
  const double samples = CountIn(ScratchPath("now.json"), "/samples");
  contest.Report("check samples/s", samples / seconds[0]);
  contest.Report("gdb steps/s", 1 / seconds[1]);
  contest.ReportAtLeast("ratio", samples / seconds[0] * seconds[1], 1000);
  if (earlier.empty()) return absl::OkStatus();
  contest.Report("earlier samples/s",
                 CountIn(ScratchPath("earlier.json"), "/samples") / seconds[2]);
  contest.ReportAtLeast("ratio to earlier", seconds[2] / seconds[0], 3);
  return contest.ExpectSameWork("exact",
                                CountIn(ScratchPath("now.json"), "/unwinders/engine/exact"),
                                CountIn(ScratchPath("earlier.json"), "/unwinders/engine/exact"));
}

absl::Status CompareCompressed(Contest& contest) {
  const auto record = [](const Words& flags) {
    return TimedCommand(Joined(Joined({kTruestack, "record"}, flags), {"--", "/bin/ls"}));
  };
  TimedCommand plain = record({"-o", ScratchPath("plain.data")});
  TimedCommand packed = record({"-o", ScratchPath("packed.data"), "-z"});
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({plain.AsContender(), packed.AsContender()}));
  const auto read_by_perf = [](const std::string& name) {
    return RunCommand({"perf", "script", "-i", ScratchPath(name), "-F", "ip"});
  };
  ASSIGN_OR_RETURN(const CommandResult of_plain, read_by_perf("plain.data"));
  ASSIGN_OR_RETURN(const CommandResult of_packed, read_by_perf("packed.data"));
  const auto megabytes = [](const std::string& name) {
    return static_cast<double>(std::filesystem::file_size(ScratchPath(name))) / 1e6;
  };
  contest.Report("plain s", seconds[0]);
  contest.Report("-z s", seconds[1]);
  contest.Report("plain MB", megabytes("plain.data"));
  contest.Report("ratio", megabytes("plain.data") / megabytes("packed.data"));
  contest.ReportAtMost("-z MB", megabytes("packed.data"), 15);
  const auto lines = [](const CommandResult& perf) {
    return static_cast<double>(std::ranges::count(perf.output, '\n'));
  };
  return contest.ExpectSameWork("lines", lines(of_packed), lines(of_plain));
}

// Both read the tables of every function, but readelf only prints them.
absl::Status CompareWithReadelf(Contest& contest) {
  const std::string library = "../truestack_llvm/usr/lib/" +
                              std::string(TargetOf(*HostArchitecture()).triple) +
                              "/libLLVM-14.so.1";
  const std::string report = ScratchPath("report.json");
  TimedCommand audit({kTruestack, "audit", "--static", "--json", "--write-baseline",
                      ScratchPath("accepted"), library});
  TimedCommand readelf({"readelf", "--debug-dump=frames-interp,no-follow-links", library});
  RETURN_IF_ERROR(audit.Run(report).status());
  const double functions =
      nlohmann::json::parse(std::ifstream(report)).at("coverage").at("functions_audited");
  // An audit has one thread, so this is no less than its CPU time.
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({audit.AsContender(), readelf.AsContender()}));
  contest.Report("audit s", seconds[0]);
  contest.Report("readelf s", seconds[1]);
  contest.ReportAtLeast("functions/s", functions / seconds[0], 30'000);
  contest.ReportAtMost("audit MiB", audit.peak_mib(), 1024);
  return absl::OkStatus();
}

}  // namespace

void AddAuditContests() {
  AddContest("audit/static", 5, CompareWithReadelf);
  for (const Architecture* arch : Architectures()) {
    for (const std::string kind : {"calls", "loop"}) {
      AddContest("audit/" + std::string(arch->name) + "/" + kind, 1,
                 [arch, kind](Contest& contest) {
                   return CompareWithQemu(contest, *arch, kind, "audit", 30);
                 });
    }
  }
}

void AddCheckContests(const std::string& earlier) {
  for (const Architecture* arch : Architectures()) {
    const std::string prefix = "check/" + std::string(arch->name) + "/";
    for (const std::string kind : {"calls", "loop"}) {
      AddContest(prefix + kind, 3, [arch, kind](Contest& contest) {
        return CompareWithQemu(contest, *arch, kind, "check", kind == "calls" ? 4 : 10);
      });
    }
    AddContest(prefix + "every-instruction", 1, [arch, earlier](Contest& contest) {
      return CompareEveryInstruction(contest, *arch, earlier);
    });
  }
  AddContest("record/compressed", 1, CompareCompressed);
}

}  // namespace truestack::bench
