#include "generators/recorder/guest/guest.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "generators/recorder/guest/bundle.h"
#include "unwind/elf/elf_file.h"
#include "unwind/io/child_process.h"
#include "unwind/io/input_files.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::string_view kLibraryPath = "LD_LIBRARY_PATH=";

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string Absolute(const std::string& path) {
  std::error_code error;
  return fs::absolute(path, error).lexically_normal();
}

absl::StatusOr<std::unique_ptr<ElfFile>> OpenProgram(const ProgramFile& file) {
  ASSIGN_OR_RETURN(auto program,
                   ElfFile::Open(file.is_deleted ? file.file.path() : file.real_path));
  if (program->arch() == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat(file.named_as, ": unsupported architecture (ELF machine ", program->machine(),
                     ", ", program->word_size() * 8, "-bit, ",
                     program->byte_order() == std::endian::big ? "big" : "little",
                     "-endian); supported are ", ArchitectureNames()));
  }
  if (!program->is_runnable())
    return absl::InvalidArgumentError(file.named_as + ": not a whole, runnable program");
  return program;
}

// Without a cache of its own, a sysroot's loader would read the host's, and might pair up with a C
// library of another version.
Words LibraryDirectories(const std::string& sysroot, const Target& target) {
  if (sysroot == "/" || Exists(sysroot + "/etc/ld.so.cache")) return {};
  const std::string multiarch = absl::StrCat("/", std::string(target.multiarch));
  Words directories;
  for (const std::string& inside :
       {"lib" + multiarch, "usr/lib" + multiarch, std::string("lib"), std::string("usr/lib")}) {
    if (const std::string path = fs::path(sysroot) / inside; Exists(path))
      directories.push_back(path);
  }
  return directories;
}

Words::iterator FindVariable(Words& environment, std::string_view name_and_sign) {
  return std::ranges::find_if(
      environment, [&](const std::string& one) { return one.starts_with(name_and_sign); });
}

void AddToLibraryPath(const Words& directories, Words& environment) {
  if (directories.empty()) return;
  auto path = FindVariable(environment, kLibraryPath);
  if (path == environment.end()) path = environment.emplace(path, kLibraryPath);
  const std::string ours = absl::StrJoin(directories, ":");
  if (!path->ends_with(ours)) absl::StrAppend(&*path, *path == kLibraryPath ? "" : ":", ours);
}

// The caller's environment would make recordings differ, and put its secrets into stack dumps.
absl::StatusOr<Words> FirstEnvironment(const GuestOptions& options) {
  Words environment = {"LC_ALL=C", "PATH=/usr/bin:/bin"};
  if (options.inherits_environment) {
    environment.clear();
    for (char** setting = environ; *setting != nullptr; ++setting)
      environment.emplace_back(*setting);
  }
  for (const std::string& setting : options.environment) {
    const size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos)
      return absl::InvalidArgumentError("--env " + setting + ": expected NAME=VALUE");
    const auto old = FindVariable(environment, std::string_view(setting).substr(0, equals + 1));
    (old == environment.end() ? environment.emplace_back() : *old) = setting;
  }
  return environment;
}

// Whether QEMU, or a library that it loads, would take the variable for its own.
bool SteersQemu(const std::string& setting) {
  const auto has_prefix = [&](std::string_view prefix) { return setting.starts_with(prefix); };
  return std::ranges::any_of(
      std::array{"LD_AUDIT=", "LD_DEBUG",
                 "LD_DYNAMIC_WEAK=", "LD_LIBRARY_PATH=", "LD_PRELOAD=", "LD_PROFILE",
                 "LD_SHOW_AUXV=", "LD_TRACE_", "GLIBC_TUNABLES=", "G_DEBUG=", "MALLOC_", "QEMU_"},
      has_prefix);
}

bool HasSomeLoader(const std::string& sysroot) {
  std::error_code error;
  for (const char* folder : {"/lib", "/lib64"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(sysroot + folder, error)) {
      if (entry.path().filename().string().starts_with("ld")) return true;
    }
  }
  return false;
}

}  // namespace

bool WantsBundledLibc() {
  const char* value = std::getenv("TRUESTACK_BUNDLED_LIBC");
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

bool GuestSetup::Note(const std::string& flag, const absl::Status& misfit) {
  const auto [entry, is_new] = misfits_.try_emplace(flag, misfit);
  if (misfit.ok()) entry->second = misfit;
  return misfit.ok();
}

absl::Status GuestSetup::ExpectEachSettingUsed() const {
  for (const auto& [flag, misfit] : misfits_) RETURN_IF_ERROR(misfit);
  return absl::OkStatus();
}

absl::StatusOr<GuestSetup::Machine> GuestSetup::ChooseMachine(const Target& target) {
  if (const auto known = machines_.find(&target); known != machines_.end()) return known->second;
  absl::StatusOr<Qemu> qemu = FindQemu(*target.arch, options_.qemu);
  if (!Note("--qemu", absl::IsOutOfRange(qemu.status()) ? qemu.status() : absl::OkStatus()))
    qemu = FindQemu(*target.arch, {.recorder = options_.qemu.recorder});
  RETURN_IF_ERROR(qemu.status());
  const bool takes_cpu = options_.cpu && Note("--cpu", CheckCpuModel(*qemu, *options_.cpu));
  return machines_[&target] = {*qemu, takes_cpu ? *options_.cpu : std::string(target.qemu_cpu)};
}

absl::StatusOr<std::string> GuestSetup::ChooseSysroot(const ElfFile& program, bool is_command,
                                                      bool is_systems) {
  const Architecture* arch = program.arch();
  const std::string loader(program.interpreter());
  // A shell that a guest starts needs the system's libraries, whatever the guest was given.
  if (is_systems && !is_command && (loader.empty() || Exists(loader))) return "/";
  // A static program, or a loader that was named by its host path on purpose, fits any sysroot.
  const bool fits_any = loader.empty() || (!loader.starts_with("/lib") && Exists(loader));
  std::optional<std::string> chosen;
  for (const std::string& given : options_.sysroots) {
    const bool fits =
        (!loader.empty() && Exists(absl::StrCat(given, "/", loader))) || (fits_any && is_command);
    const absl::Status misfit = absl::NotFoundError(
        absl::StrCat(given, ": the sysroot lacks the program's loader, ", loader));
    if (Note("-L " + given, fits ? absl::OkStatus() : misfit) && !chosen) chosen = Absolute(given);
    if (!fits && is_command && !HasSomeLoader(given)) return misfit;
  }
  if (chosen) return given_sysroots_[arch] = *chosen;
  if (fits_any) return given_sysroots_.contains(arch) ? given_sysroots_[arch] : "/";

  Words usual = {absl::StrCat("/usr/", std::string(TargetOf(*arch).triple)), "/"};
  if (const Bundle* bundle = Bundle::Find()) {
    usual.insert(options_.uses_bundled_libc && !is_systems ? usual.begin() : usual.end(),
                 bundle->SysrootOf(*arch));
  }
  for (const std::string& sysroot : usual) {
    if (Exists(sysroot + loader)) return sysroot;
  }
  return absl::NotFoundError(
      absl::StrCat(program.path(), ": no sysroot has its loader, ", loader, "; give one with -L"));
}

Words GuestSetup::WithoutOurs(Words environment) const {
  const auto path = FindVariable(environment, kLibraryPath);
  if (path == environment.end()) return environment;
  Words directories = absl::StrSplit(path->substr(kLibraryPath.size()), ':');
  if (std::erase_if(directories,
                    [&](const auto& one) { return added_directories_.contains(one); }) == 0)
    return environment;
  *path = std::string(kLibraryPath) + absl::StrJoin(directories, ":");
  if (directories.empty()) environment.erase(path);
  return environment;
}

absl::StatusOr<Guest> GuestSetup::Prepare(const ProgramFile& file, bool is_command, Words arguments,
                                          Words environment) {
  ASSIGN_OR_RETURN(const auto program, OpenProgram(file));
  const Target& target = TargetOf(*program->arch());
  ASSIGN_OR_RETURN(Machine machine, ChooseMachine(target));
  ASSIGN_OR_RETURN(std::string sysroot,
                   ChooseSysroot(*program, is_command, IsSystemProgram(file.real_path)));
  const Words directories = LibraryDirectories(sysroot, target);
  added_directories_.insert(directories.begin(), directories.end());
  AddToLibraryPath(directories, environment);
  return Guest{.target = &target,
               .qemu = std::move(machine.qemu),
               .program = program->path(),
               .arguments = file.ArgumentsFor(std::move(arguments)),
               .sysroot = std::move(sysroot),
               .environment = std::move(environment),
               .cpu = std::move(machine.cpu),
               .seed = options_.seed || target.arch->signing_after == nullptr ? options_.seed
                                                                              : options_.key_seed};
}

absl::StatusOr<Guest> GuestSetup::Prepare(const ProgramFile& program, Words arguments,
                                          Words environment) {
  return Prepare(program, /*is_command=*/false, std::move(arguments),
                 WithoutOurs(std::move(environment)));
}

absl::StatusOr<ProgramFile> GuestSetup::FindCommand() const {
  if (options_.command.empty()) return absl::InvalidArgumentError("no program to run");
  const std::string& name = options_.command.front();
  if (name.find('/') != std::string::npos) return ResolveProgram({name});
  if (const std::optional<std::string> path = FindOnPath(name)) return ResolveProgram({*path});
  if (Exists(name)) return ResolveProgram({"./" + name});
  return absl::NotFoundError(name + ": no such program here or on PATH");
}

absl::StatusOr<Guest> GuestSetup::PrepareCommand(const ProgramFile& program) {
  NoteInputsOf(program.ArgumentsFor(options_.command));
  NoteInputsOf(options_.environment);
  NoteInputsOf({"/dev/stdin"});
  for (const std::string& given : options_.sysroots) {
    if (std::error_code error; !fs::is_directory(given, error))
      return absl::NotFoundError(given + ": no such sysroot directory");
  }
  ASSIGN_OR_RETURN(Words environment, FirstEnvironment(options_));
  ASSIGN_OR_RETURN(Guest guest,
                   Prepare(program, /*is_command=*/true, options_.command, std::move(environment)));
  // A misspelt model should not cost a whole run.
  const auto knows_cpu = [&](const Architecture* arch) {
    const absl::StatusOr<Qemu> qemu = FindQemu(*arch);
    return qemu.ok() && CheckCpuModel(*qemu, *options_.cpu).ok();
  };
  if (options_.cpu && !misfits_["--cpu"].ok() && std::ranges::none_of(Architectures(), knows_cpu))
    return misfits_["--cpu"];
  // Only the host's programs, such as a shell, are likely to be there to start others.
  if (guest.target->arch != HostArchitecture() && options_.sysroots.size() <= 1)
    RETURN_IF_ERROR(ExpectEachSettingUsed());
  return guest;
}

absl::StatusOr<Guest> PrepareGuest(const GuestOptions& options) {
  GuestSetup setup(options);
  ASSIGN_OR_RETURN(const ProgramFile program, setup.FindCommand());
  ASSIGN_OR_RETURN(Guest guest, setup.PrepareCommand(program));
  RETURN_IF_ERROR(setup.ExpectEachSettingUsed());
  return guest;
}

HostCommand QemuCommand(const Guest& guest, const Words& flags) {
  constexpr Qemu::Version kKeepsOrderOfEnvironment = {8, 1};
  HostCommand command = {
      Joined(guest.qemu.command, {"-cpu", guest.cpu, "-s", std::to_string(guest.stack_size), "-L",
                                  guest.sysroot, "-0", guest.arguments.front()})};
  auto& arguments = command.arguments;
  if (guest.seed) arguments.insert(arguments.end(), {"-seed", std::to_string(*guest.seed)});
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  // Every user can read a command line, so -E has only what it must. It splits at commas, too.
  for (const std::string& setting : guest.environment) {
    if (SteersQemu(setting) && setting.find(',') == std::string::npos &&
        setting.find('=') != std::string::npos) {
      arguments.insert(arguments.end(), {"-E", setting});
    } else {
      command.environment.push_back(setting);
    }
  }
  if (guest.qemu.number < kKeepsOrderOfEnvironment) std::ranges::reverse(command.environment);
  arguments.push_back(guest.program);
  arguments.insert(arguments.end(), guest.arguments.begin() + 1, guest.arguments.end());
  return command;
}

}  // namespace truestack
