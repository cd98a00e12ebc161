#include "tools/doctor/doctor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "generators/recorder/guest/bundle.h"
#include "golden/check/grade/check.h"
#include "golden/check/peers/unwinder_list.h"
#include "tools/demo/demo.h"
#include "unwind/io/child_process.h"
#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

constexpr std::array kOutcomeNames = {"ok", "missing", "failed", "untried", "unavailable"};

using Words = std::vector<std::string>;

constexpr std::string_view kReinstall = "tools/bazel run //:install -- PREFIX";

std::string Install(const std::string& package) { return "sudo apt-get install " + package; }

// The first line that it prints, or all that it says of its failure.
absl::StatusOr<std::string> Ask(const Words& command) {
  ASSIGN_OR_RETURN(CommandResult result, RunCommand(command));
  if (result.exit_code == 0) return result.output.substr(0, result.output.find('\n'));
  absl::StripAsciiWhitespace(&result.errors);
  return absl::UnknownError(fmt::format("{} exited with {}{}{}", command.front(), result.exit_code,
                                        result.errors.empty() ? "" : ":\n", result.errors));
}

Trial Judge(const absl::StatusOr<std::string>& found, const std::string& remedy) {
  if (found.ok()) return {.detail = *found};
  return {.outcome = absl::IsNotFound(found.status()) ? Trial::kMissing : Trial::kFailed,
          .detail = std::string(found.status().message()),
          .remedy = remedy};
}

class Doctor {
 public:
  Doctor(const Target& target, std::string directory, const std::string& program)
      : target_(target), directory_(std::move(directory)) {
    options_.guest.command = {program};
    options_.guest.uses_bundled_libc = true;
    options_.capture.period = 10007;  // A few samples are enough.
    options_.timeout = std::chrono::minutes(1);
    options_.output = GuestOutput::kDiscard;
  }

  std::vector<Trial> TryAll() {
    const std::string triple = absl::StrReplaceAll(std::string(target_.triple), {{"_", "-"}});
    Add("compiler", Judge(TryCompiler(), Install("g++-" + triple)));
    const bool has_qemu = AddNeeded("qemu", TryQemu());
    const bool has_sysroot = AddNeeded(
        "sysroot", has_qemu ? Judge(TrySysroot(), std::string(kReinstall)) : Untried("qemu"));
    const bool can_record = AddNeeded(
        "recorder", has_qemu && has_sysroot ? TryRecorder() : Untried("qemu and sysroot"));
    TryPeers(can_record);
    return trials_;
  }

 private:
  static Trial Untried(const std::string& needs) {
    return {.outcome = Trial::kUntried, .detail = "needs " + needs};
  }

  void Add(const std::string& part, Trial trial) {
    trial.part = part;
    trials_.push_back(std::move(trial));
  }

  bool AddNeeded(const std::string& part, Trial trial) {
    trial.is_needed_to_record = true;
    Add(part, std::move(trial));
    return trials_.back().outcome == Trial::kWorks;
  }

  static absl::StatusOr<std::string> Find(const std::string& name) {
    if (const std::optional<std::string> path = FindOnPath(name)) return *path;
    return absl::NotFoundError("no " + name + " on PATH");
  }

  absl::StatusOr<std::string> TryCompiler() const {
    ASSIGN_OR_RETURN(const std::string compiler, Find(fmt::format("{}-g++", target_.triple)));
    const std::string source = directory_ + "/try.cc";
    RETURN_IF_ERROR(WriteWholeFile(source, "#include <cstdio>\nint main() { std::puts(\"\"); }\n"));
    RETURN_IF_ERROR(Ask({compiler, source, "-o", directory_ + "/try"}).status());
    return Ask({compiler, "--version"});
  }

  Trial TryQemu() const {
    const absl::StatusOr<Qemu> qemu = FindQemu(*target_.arch);
    if (!qemu.ok()) return Judge(qemu.status(), std::string(kReinstall));
    return {.detail = fmt::format("{}\n{}\n{}, and has {}", qemu->path, qemu->version, qemu->origin,
                                  qemu->has_plugins ? "plugins" : "no plugins"),
            .more_json = fmt::format(R"(,"path":{},"origin":"{}","plugins":{})",
                                     JsonString(qemu->path), qemu->origin, qemu->has_plugins)};
  }

  // The built-in program may need a newer C library than the system's, so it runs with ours.
  absl::StatusOr<std::string> TrySysroot() const {
    ASSIGN_OR_RETURN(const Guest ours, PrepareGuest(options_.guest));
    RETURN_IF_ERROR(Ask(QemuCommand(ours, {}).arguments).status());
    ASSIGN_OR_RETURN(const Guest usual, PrepareGuest({.command = options_.guest.command}));
    if (usual.sysroot == ours.sysroot) return ours.sysroot;
    return fmt::format("{}\nthe demo uses {}", usual.sysroot, ours.sysroot);
  }

  absl::StatusOr<std::string> Record() const {
    ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(options_));
    size_t samples = 0;
    ASSIGN_OR_RETURN(const GuestRun run,
                     recorder.Run([&](const perf::Record& /*record*/, const TrueStack* truth) {
                       samples += truth != nullptr ? 1 : 0;
                       return absl::OkStatus();
                     }));
    if (samples == 0) return absl::UnknownError("no samples; " + absl::StrJoin(run.warnings, "; "));
    const Qemu& qemu = recorder.qemu();
    Words notes = {qemu.notice.value_or(std::string(RecorderName(qemu.recorder)))};
    notes.insert(notes.end(), run.warnings.begin(), run.warnings.end());
    if (!run.repeatable)
      notes.emplace_back(
          "the kernel refuses a PID namespace, so recordings differ from run to run");
    return absl::StrJoin(notes, "\n");
  }

  Trial TryRecorder() const {
    const absl::StatusOr<std::string> notes = Record();
    if (notes.ok()) return {.detail = *notes};
    return {.outcome = Trial::kFailed, .detail = std::string(notes.status().message())};
  }

  static Trial JudgePeer(const UnwinderResult& result) {
    if (result.has_no_build) return {.outcome = Trial::kUnavailable, .detail = result.message};
    if (result.status == UnwinderStatus::kNotInstalled) {
      // A peer that has to be fetched says just that.
      if (const Words parts = absl::StrSplit(result.message, '`');
          parts.size() == 3 && parts.front() == "run ") {
        return {.outcome = Trial::kMissing, .detail = "not fetched", .remedy = parts[1]};
      }
      return {.outcome = Trial::kMissing,
              .detail = result.message,
              .remedy = result.name == "perf" ? Install("linux-perf") : std::string(kReinstall)};
    }
    if (result.status != UnwinderStatus::kGraded) {
      return {.outcome = Trial::kFailed,
              .detail = fmt::format("{} {}", NameOf(result.status), result.message)};
    }
    if (result.unanswered >= result.score.samples.graded())
      return {.outcome = Trial::kFailed, .detail = "it ran, and gave no stack"};
    return {.detail = result.version};
  }

  void TryPeers(bool can_record) {
    Words peers = KnownPeers();
    std::erase_if(peers, [](const std::string& name) { return name.ends_with("@newest"); });
    if (!can_record) {
      for (const std::string& peer : peers) Add(peer, Untried("recorder"));
      return;
    }
    const absl::StatusOr<CheckResult> check =
        CheckProgram(options_, {.unwinders = ParseUnwinders(absl::StrJoin(peers, ",")).value()},
                     [](const auto&) {});
    for (size_t i = 0; i < peers.size(); ++i) {
      Add(peers[i], check.ok() ? JudgePeer(check->unwinders[i])
                               : Trial{.outcome = Trial::kFailed,
                                       .detail = std::string(check.status().message())});
    }
  }

  const Target& target_;
  std::string directory_;
  RecorderOptions options_;
  std::vector<Trial> trials_;
};

}  // namespace

absl::StatusOr<Checkup> Examine(const Architecture& arch) {
  ASSIGN_OR_RETURN(const auto directory, TemporaryDirectory::Create());
  ASSIGN_OR_RETURN(const std::string program,
                   WriteProgram(DemoProgramsFor(arch, "O2-nofp").front(), directory->path()));
  return Checkup{std::string(arch.name),
                 Doctor(TargetOf(arch), directory->path(), program).TryAll()};
}

std::string CheckupText(const Checkup& checkup) {
  std::string text = checkup.arch + "\n";
  for (const Trial& trial : checkup.trials) {
    std::string margin = fmt::format("  {:<17}{:<13}", trial.part, kOutcomeNames[trial.outcome]);
    for (const absl::string_view line : absl::StrSplit(trial.detail, '\n')) {
      text += margin + Printable(std::string(line)) + "\n";
      std::ranges::fill(margin, ' ');
    }
    if (!trial.remedy.empty()) text += margin + "run: " + trial.remedy + "\n";
  }
  return text;
}

std::string CheckupJson(const std::vector<Checkup>& checkups) {
  std::vector<std::string> archs;
  for (const Checkup& checkup : checkups) {
    std::vector<std::string> parts;
    parts.reserve(checkup.trials.size());
    for (const Trial& trial : checkup.trials) {
      parts.push_back(fmt::format(R"("{}":{{"status":"{}","detail":{},"remedy":{}{}}})", trial.part,
                                  kOutcomeNames[trial.outcome], JsonString(trial.detail),
                                  trial.remedy.empty() ? "null" : JsonString(trial.remedy),
                                  trial.more_json));
    }
    archs.push_back(fmt::format(R"("{}":{{{}}})", checkup.arch, absl::StrJoin(parts, ",")));
  }
  return fmt::format("{{\"architectures\":{{{}}}}}\n", absl::StrJoin(archs, ","));
}

}  // namespace truestack
