#include "generators/recorder/find_qemu.h"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "generators/kernel_model/target.h"
#include "unwind/elf/elf_file.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

using Version = std::pair<int, int>;

constexpr Version kWithInternals = {7, 2};
constexpr Version kWithRegisterApi = {9, 0};
constexpr Version kWithOtherCallbacks = {11, 1};  // Version 7 of the plugin API.

absl::StatusOr<std::string> FindProgram(const Target& target, const QemuOptions& options) {
  if (options.program && options.program->find('/') != std::string::npos) return *options.program;
  const std::string name = options.program.value_or(std::string(target.qemu));
  std::optional<std::string> path = FindOnPath(name);
  if (!path && !options.program) path = FindOnPath(name + "-static");
  if (path) return *path;
  return absl::NotFoundError(name + ": not on PATH; install Debian's qemu-user");
}

Version VersionIn(const std::string& line) {
  Version version = {0, 0};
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
const char* WhyNoPluginRuns(const std::string& path, Version version, const std::string& help) {
  if (help.find("\n-plugin ") == std::string::npos) return "has no plugins";
  if (version >= kWithOtherCallbacks) return "has a newer plugin API than truestack knows";
  if (version >= kWithRegisterApi) return nullptr;
  if (version == kWithInternals && ExportsInternals(path)) return nullptr;
  return "gives plugins no registers";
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
  ASSIGN_OR_RETURN(const std::string path, FindProgram(target, options));
  ASSIGN_OR_RETURN(const CommandResult said, RunCommand({path, "-version"}));
  Qemu qemu = {path, said.output.substr(0, said.output.find('\n')), RecorderKind::kStub};
  const Version version = VersionIn(qemu.version);
  if (version < kWithInternals) {
    const std::string words =
        said.exit_code == 0 ? qemu.version : said.errors.substr(0, said.errors.find('\n'));
    return absl::FailedPreconditionError(
        absl::StrCat(path, ": the recorder needs QEMU 7.2 or later, and this says '", words, "'"));
  }
  ASSIGN_OR_RETURN(const CommandResult help, RunCommand({path, "-h"}));
  if (!help.output.starts_with(absl::StrCat("usage: ", std::string(target.qemu), " "))) {
    return absl::FailedPreconditionError(absl::StrCat(path, ": not a ", std::string(target.qemu),
                                                      ", which ", std::string(arch.name),
                                                      " programs need"));
  }

  const char* obstacle = WhyNoPluginRuns(path, version, help.output);
  if (wanted != "stub" && obstacle == nullptr) {
    qemu.recorder = version == kWithInternals ? RecorderKind::kPluginOnInternals
                                              : RecorderKind::kPluginOnRegisterApi;
    return qemu;
  }
  if (wanted == "plugin")
    return absl::FailedPreconditionError(absl::StrCat("--recorder plugin: ", path, " ", obstacle));
  if (target.read_shape == nullptr) {
    return absl::UnimplementedError(
        absl::StrCat(std::string(arch.name), " cannot be recorded through QEMU's GDB stub"));
  }
  if (wanted == "auto") {
    qemu.notice =
        absl::StrCat(path, " ", obstacle, "; recording through its GDB stub, which is much slower");
  }
  return qemu;
}

}  // namespace truestack
