#include "generators/recorder/guest/qemu.h"

#include <cstdio>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "generators/recorder/guest/bundle.h"
#include "unwind/elf/elf_file.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr Qemu::Version kWithInternals = {7, 2};
constexpr Qemu::Version kWithRegisterApi = {9, 0};
constexpr Qemu::Version kWithOtherCallbacks = {11, 1};  // Version 7 of the plugin API.

// Only where it is.
absl::StatusOr<Qemu> LocateQemu(const Target& target, const std::optional<std::string>& given) {
  const auto at = [](const std::string& path, std::string_view origin) {
    // A guest may change its directory, and then run another program.
    const std::string absolute = std::filesystem::absolute(path).lexically_normal();
    return Qemu{.path = absolute, .command = {absolute}, .origin = origin};
  };
  const std::string usual(target.qemu);
  if (const Bundle* bundle = Bundle::Find(); bundle != nullptr && !given) {
    Qemu qemu = at(bundle->QemuFor(target), "comes with truestack");
    qemu.command = Joined(bundle->Launcher(), qemu.command);
    return qemu;
  }
  if (std::error_code error; given && given->find('/') != std::string::npos) {
    return at(std::filesystem::is_directory(*given, error) ? *given + "/" + usual : *given,
              "named by --qemu");
  }
  std::optional<std::string> path = FindOnPath(given.value_or(usual));
  if (!path && !given) path = FindOnPath(usual + "-static");
  if (path) return at(*path, "found on PATH");
  if (given) return absl::NotFoundError(*given + ": not on PATH");
  return absl::NotFoundError(usual +
                             ": not on PATH, and truestack's own is gone: it belongs in "
                             "lib/truestack, beside the bin that holds truestack");
}

Qemu::Version VersionIn(const std::string& line) {
  Qemu::Version version = {0, 0};
  if (const size_t start = line.find(" version "); start != std::string::npos)
    std::sscanf(&line[start], " version %d.%d", &version.first, &version.second);
  return version;
}

// Only a build with loadable modules, as Debian's is, exports more than the plugin API. A script is
// given the benefit of the doubt.
bool ExportsInternals(const std::string& path) {
  const auto file = ElfFile::Open(path);
  return !file.ok() ||
         AsText((*file)->FindSection(".dynstr").bytes).find("curr_cflags") != std::string::npos;
}

// Null if one can.
const char* WhyNoPluginRuns(const Qemu& qemu) {
  if (!qemu.has_plugins) return "has no plugins";
  if (qemu.number >= kWithOtherCallbacks) return "has a newer plugin API than truestack knows";
  if (qemu.number >= kWithRegisterApi) return nullptr;
  if (qemu.number == kWithInternals && ExportsInternals(qemu.path)) return nullptr;
  return "gives plugins no registers";
}

absl::Status AskAbout(const Target& target, Qemu& qemu) {
  ASSIGN_OR_RETURN(const CommandResult said, RunCommand(Joined(qemu.command, {"-version"})));
  qemu.version = said.output.substr(0, said.output.find('\n'));
  qemu.number = VersionIn(qemu.version);
  if (qemu.number < kWithInternals) {
    const std::string words =
        said.exit_code == 0 ? qemu.version : said.errors.substr(0, said.errors.find('\n'));
    return absl::FailedPreconditionError(absl::StrCat(
        qemu.path, ": the recorder needs QEMU 7.2 or later, and this says '", words, "'"));
  }
  ASSIGN_OR_RETURN(const CommandResult help, RunCommand(Joined(qemu.command, {"-h"})));
  if (!help.output.starts_with(absl::StrCat("usage: ", std::string(target.qemu), " "))) {
    return absl::OutOfRangeError(absl::StrCat(qemu.path, ": not a ", std::string(target.qemu),
                                              ", which ", std::string(target.arch->name),
                                              " programs need"));
  }
  qemu.has_plugins = help.output.find("\n-plugin ") != std::string::npos;
  return absl::OkStatus();
}

}  // namespace

std::string_view RecorderName(RecorderKind recorder) {
  if (recorder == RecorderKind::kPluginOnInternals) return "the plugin, on QEMU 7.2's internals";
  if (recorder == RecorderKind::kPluginOnRegisterApi) return "the plugin, on the register API";
  return "the GDB stub";
}

absl::StatusOr<Qemu> FindQemu(const Architecture& arch, const QemuOptions& options) {
  const std::string wanted = options.recorder.value_or("auto");
  if (wanted != "auto" && wanted != "plugin" && wanted != "stub")
    return absl::InvalidArgumentError("--recorder " + wanted + ": expected auto, plugin or stub");
  const Target& target = TargetOf(arch);
  ASSIGN_OR_RETURN(Qemu qemu, LocateQemu(target, options.program));
  // Asking takes as long as recording a small program, and the demo records 84.
  static thread_local std::map<std::pair<const Target*, std::string>, Qemu> asked;
  if (const auto known = asked.find({&target, qemu.path}); known != asked.end()) {
    qemu = known->second;
  } else {
    RETURN_IF_ERROR(AskAbout(target, qemu));
    asked[{&target, qemu.path}] = qemu;
  }

  const char* obstacle = WhyNoPluginRuns(qemu);
  if (wanted != "stub" && obstacle == nullptr) {
    qemu.recorder = qemu.number == kWithInternals ? RecorderKind::kPluginOnInternals
                                                  : RecorderKind::kPluginOnRegisterApi;
    return qemu;
  }
  if (wanted == "plugin") {
    return absl::FailedPreconditionError(
        absl::StrCat("--recorder plugin: ", qemu.path, " ", obstacle));
  }
  if (target.read_shape == nullptr) {
    return absl::UnimplementedError(
        absl::StrCat(std::string(arch.name), " cannot be recorded through QEMU's GDB stub"));
  }
  if (wanted == "auto") {
    qemu.notice = absl::StrCat(qemu.path, " ", obstacle,
                               "; recording through its GDB stub, which is much slower");
  }
  return qemu;
}

// Asked beforehand, for QEMU would add a complaint of its own to ours.
absl::Status CheckCpuModel(const Qemu& qemu, const std::string& cpu) {
  ASSIGN_OR_RETURN(const CommandResult help, RunCommand(Joined(qemu.command, {"-cpu", "help"})));
  const std::set<std::string> words = absl::StrSplit(help.output, absl::ByAnyChar(" \n"));
  if (words.contains(cpu.substr(0, cpu.find(',')))) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--cpu ", cpu, ": no such model; see ", qemu.path, " -cpu help"));
}

}  // namespace truestack
