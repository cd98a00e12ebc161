#include "generators/recorder/guest.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/elf/elf_file.h"
#include "unwind/io/child_process.h"
#include "unwind/io/input_files.h"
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

namespace fs = std::filesystem;

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string Absolute(const std::string& path) {
  std::error_code error;
  return fs::absolute(path, error).lexically_normal();
}

absl::StatusOr<std::unique_ptr<ElfFile>> OpenProgram(const std::string& name) {
  std::optional<std::string> path = name;
  if (name.find('/') == std::string::npos) path = FindOnPath(name);
  if (!path && !Exists(name))
    return absl::NotFoundError(name + ": no such program here or on PATH");
  ASSIGN_OR_RETURN(auto program, ElfFile::Open(path.value_or(name)));
  if (program->arch() == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": unsupported architecture (ELF machine ", program->machine(), ", ",
                     program->word_size() * 8, "-bit, ",
                     program->byte_order() == std::endian::big ? "big" : "little",
                     "-endian); supported are ", ArchitectureNames()));
  }
  if (!program->is_runnable())
    return absl::InvalidArgumentError(name + ": not a whole, runnable program");
  if (access(program->path().c_str(), X_OK) != 0)
    return absl::PermissionDeniedError(name + ": not executable");
  return program;
}

// Without a cache of its own, a sysroot's loader would read the host's, and might pair up with a C
// library of another version.
std::vector<std::string> LibraryDirectories(const std::string& sysroot, const Target& target) {
  if (Exists(sysroot + "/etc/ld.so.cache")) return {};
  const std::string multiarch = absl::StrCat("/", std::string(target.multiarch));
  std::vector<std::string> directories;
  for (const std::string& inside :
       {"lib" + multiarch, "usr/lib" + multiarch, std::string("lib"), std::string("usr/lib")}) {
    if (const std::string path = fs::path(sysroot) / inside; Exists(path))
      directories.push_back(path);
  }
  return directories;
}

// The caller's environment would make recordings differ, and put its secrets into stack dumps.
absl::StatusOr<std::vector<std::string>> ChooseEnvironment(
    const std::vector<std::string>& added, const std::vector<std::string>& library_path) {
  std::map<std::string, std::string> variables = {{"LC_ALL", "C"}, {"PATH", "/usr/bin:/bin"}};
  for (const std::string& setting : added) {
    const size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return absl::InvalidArgumentError("--env " + setting + ": expected NAME=VALUE");
    }
    variables[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  if (!library_path.empty()) {
    std::string& path = variables["LD_LIBRARY_PATH"];
    const std::string ours = absl::StrJoin(library_path, ":");
    if (!path.ends_with(ours)) absl::StrAppend(&path, path.empty() ? "" : ":", ours);
  }
  std::vector<std::string> environment;
  environment.reserve(variables.size());
  for (const auto& [name, value] : variables) environment.push_back(absl::StrCat(name, "=", value));
  return environment;
}

// Asked beforehand, for QEMU would add a complaint of its own to ours.
absl::Status CheckCpuModel(const Guest& guest) {
  ASSIGN_OR_RETURN(const CommandResult help, RunCommand({guest.qemu.path, "-cpu", "help"}));
  const std::set<std::string> words = absl::StrSplit(help.output, absl::ByAnyChar(" \n"));
  if (words.contains(guest.cpu.substr(0, guest.cpu.find(',')))) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--cpu ", guest.cpu, ": no such model; see ", guest.qemu.path, " -cpu help"));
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

absl::StatusOr<std::string> ChooseSysroot(const std::optional<std::string>& given,
                                          const ElfFile& program, const Target& target) {
  const std::string loader(program.interpreter());
  // A loader outside the usual places was named by its host path on purpose.
  const bool needs_sysroot = loader.starts_with("/lib");
  if (given) {
    std::error_code error;
    if (!fs::is_directory(*given, error))
      return absl::NotFoundError(*given + ": no such sysroot directory");
    if (loader.empty() || Exists(*given + "/" + loader) || (!needs_sysroot && Exists(loader)))
      return Absolute(*given);
    return absl::NotFoundError(
        absl::StrCat(*given, ": the sysroot lacks the program's loader, ", loader));
  }
  const std::string cross = absl::StrCat("/usr/", std::string(target.triple));
  if (!loader.empty() && Exists(cross + loader)) return cross;
  if (loader.empty() || Exists(loader)) return "/";
  return absl::NotFoundError(absl::StrCat("no sysroot has the program's loader, ", loader,
                                          ": give one with -L, or install Debian's, ", cross,
                                          "; see `truestack doctor`"));
}

absl::StatusOr<Guest> PrepareGuest(const GuestOptions& options) {
  if (options.command.empty()) return absl::InvalidArgumentError("no program to run");
  ASSIGN_OR_RETURN(const auto program, OpenProgram(options.command.front()));
  NoteInputsOf(options.command);
  NoteInputsOf(options.environment);
  NoteInputsOf({"/dev/stdin"});
  const Target& target = TargetOf(*program->arch());
  Guest guest = {.target = &target,
                 .command = options.command,
                 .cpu = options.cpu.value_or(std::string(target.qemu_cpu)),
                 .seed = options.seed};
  guest.command.front() = Absolute(program->path());
  ASSIGN_OR_RETURN(guest.qemu, FindQemu(*target.arch, options.qemu));
  if (options.cpu) RETURN_IF_ERROR(CheckCpuModel(guest));
  ASSIGN_OR_RETURN(guest.sysroot, ChooseSysroot(options.sysroot, *program, target));
  ASSIGN_OR_RETURN(guest.environment, ChooseEnvironment(options.environment,
                                                        LibraryDirectories(guest.sysroot, target)));
  return guest;
}

HostCommand QemuCommand(const Guest& guest, const std::vector<std::string>& flags) {
  constexpr const char* kStackSize = "8388608";  // Otherwise it follows the caller's limit.
  HostCommand command = {
      {guest.qemu.path, "-cpu", guest.cpu, "-s", kStackSize, "-L", guest.sysroot}};
  auto& arguments = command.arguments;
  if (guest.seed) arguments.insert(arguments.end(), {"-seed", std::to_string(*guest.seed)});
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  for (const std::string& setting : guest.environment) {
    // -E keeps LD_* away from QEMU's own loader, but splits at commas.
    if (setting.find(',') == std::string::npos) {
      arguments.insert(arguments.end(), {"-E", setting});
    } else {
      command.environment.push_back(setting);
    }
  }
  arguments.insert(arguments.end(), guest.command.begin(), guest.command.end());
  return command;
}

}  // namespace truestack
