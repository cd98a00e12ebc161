// Whole commands beside their peers: `script` on a large real recording, beside samply, perf and
// cat, `check` beside plain QEMU and gdb, and `audit` beside plain QEMU and readelf.
#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/speed/contest.h"
#include "bench/speed/inputs.h"
#include "generators/recorder/guest/bundle.h"
#include "generators/recorder/guest/qemu_process.h"
#include "generators/witnesses/gdb_session.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

constexpr char kSamplyVersion[] = "0.13.1";

absl::StatusOr<std::string> FindSamply() {
  if (const std::optional<std::string> own = FindOnPath("samply")) return *own;
  ASSIGN_OR_RETURN(
      const CommandResult installer,
      RunCommand({"generators/packages/install_conda_package.sh", "samply", kSamplyVersion}));
  if (installer.exit_code != 0)
    return absl::NotFoundError("put samply, micromamba or conda on PATH. " + installer.errors);
  return installer.output.substr(0, installer.output.find('\n')) + "/bin/samply";
}

// Frames in no mapping are left out, since perf ends many a stack with a false one.
double FramesInPerfText(const std::string& path) {
  std::ifstream in(path);
  double frames = 0;
  for (std::string line; std::getline(in, line);)
    frames += line.starts_with('\t') && !line.ends_with("([unknown])") ? 1 : 0;
  return frames;
}

// A stack is a frame and the index of an earlier stack. One with no address is samply's own remark.
double FramesInFirefoxProfile(const std::string& path) {
  double frames = 0;
  const auto profile = nlohmann::json::parse(std::ifstream(path));
  for (const auto& thread : profile.at("threads")) {
    const auto& stacks = thread.at("stackTable");
    std::vector<double> depths;
    for (const auto& prefix : stacks.at("prefix")) {
      const size_t frame = stacks.at("frame").at(depths.size());
      depths.push_back((prefix.is_null() ? 0 : depths.at(prefix)) +
                       (thread.at("frameTable").at("address").at(frame) == -1 ? 0 : 1));
    }
    for (const auto& stack : thread.at("samples").at("stack"))
      frames += stack.is_null() ? 0 : depths.at(stack);
  }
  return frames;
}

absl::Status CompareWithSamply(Contest& contest) {
  ASSIGN_OR_RETURN(const std::string recording, CompilerRecording());
  ASSIGN_OR_RETURN(const std::string samply_path, FindSamply());
  const Words words = {kTruestack, "script", "-i", recording, "--no-inline", "--format", "folded"};
  Words on_one_thread = words;
  on_one_thread.emplace_back("--threads=1");
  const std::string profile = ScratchPath("profile.json");
  TimedCommand script(words);
  TimedCommand alone(on_one_thread);
  TimedCommand samply({samply_path, "import", "--save-only", "-o", profile, recording});
  TimedCommand cat({"cat", recording});
  // Folded stacks have weights, which do not tell how many samples there were.
  const std::string text = ScratchPath("text");
  TimedCommand each_sample({kTruestack, "script", "-i", recording, "--no-inline", "-F", "ip,dso"});
  RETURN_IF_ERROR(each_sample.Run(text).status());
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({script.AsContender(), alone.AsContender(),
                                      samply.AsContender(), cat.AsContender()}));
  contest.Report("truestack s", seconds[0]);
  contest.Report("one thread s", seconds[1]);
  contest.Report("samply s", seconds[2]);
  contest.Report("cat s", seconds[3]);
  contest.Report("times cat's time", seconds[0] / seconds[3]);
  contest.Report("samply MiB", samply.peak_mib());
  contest.Report("frames, % of samply's",
                 100 * FramesInPerfText(text) / FramesInFirefoxProfile(profile));
  contest.ReportAtLeast("ratio", seconds[2] / seconds[0], 3);
  contest.ReportAtMost("truestack MiB", script.peak_mib(), samply.peak_mib());
  return absl::OkStatus();
}

absl::Status CompareWithPerf(Contest& contest) {
  ASSIGN_OR_RETURN(const std::string recording, CompilerRecording());
  const auto command = [&](const std::string& tool) {
    return TimedCommand({tool, "script", "-i", recording, "--no-inline", "--max-stack=1024", "-F",
                         "comm,tid,time,period,event,ip,sym,symoff,dso"});
  };
  TimedCommand script = command(kTruestack);
  TimedCommand perf = command("perf");
  const std::string text = ScratchPath("text");
  RETURN_IF_ERROR(script.Run(text).status());
  const double frames = FramesInPerfText(text);
  RETURN_IF_ERROR(perf.Run(text).status());
  contest.Report("frames, % of perf's", 100 * frames / FramesInPerfText(text));
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({script.AsContender(), perf.AsContender()}));
  contest.Report("truestack s", seconds[0]);
  contest.Report("perf s", seconds[1]);
  contest.Report("truestack MiB", script.peak_mib());
  contest.Report("perf MiB", perf.peak_mib());
  contest.ReportAtLeast("ratio", seconds[1] / seconds[0], 15);
  return absl::OkStatus();
}

absl::StatusOr<double> CountInReport(TimedCommand& check, const char* key) {
  const std::string report = ScratchPath("report.json");
  RETURN_IF_ERROR(check.Run(report).status());
  return nlohmann::json::parse(std::ifstream(report)).at(key).get<double>();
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
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({check.AsContender(), qemu.AsContender()}));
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

void AddScriptContests() {
  AddContest("script/folded", 7, CompareWithSamply);
  AddContest("script/text", 3, CompareWithPerf);
}

void AddCheckContests() {
  for (const Architecture* arch : Architectures()) {
    const std::string prefix = "check/" + std::string(arch->name) + "/";
    for (const std::string kind : {"calls", "loop"}) {
      AddContest(prefix + kind, 1, [arch, kind](Contest& contest) {
        return CompareWithQemu(contest, *arch, kind, "check", 25);
      });
    }
    AddContest(prefix + "every-instruction", 1,
               [arch](Contest& contest) { return CompareWithGdb(contest, *arch); });
  }
}

}  // namespace truestack::bench
