#include "golden/check/peers/debian_builds.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "generators/kernel_model/target.h"
#include "generators/recorder/guest/bundle.h"
#include "generators/recorder/guest/qemu.h"
#include "unwind/io/child_process.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/output_file.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {

std::vector<EmbeddedFile> UnpackingScript();

namespace {

// Where the unpacking script puts things.
std::string CacheDirectory() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return fmt::format("{}/truestack/debian-12", cache);
  const char* home = std::getenv("HOME");
  return fmt::format("{}/.cache/truestack/debian-12", home == nullptr ? "" : home);
}

// Each line of `list` has FOLDER/PACKAGE_VERSION_PORT.deb.
std::string VersionInList(std::string_view list, const std::string& package) {
  const size_t start = list.find("/" + package + "_");
  return start == std::string::npos ? "" : std::string(list.substr(start + package.size() + 2, 64));
}

std::string WithoutRevision(const std::string& version) {
  return version.empty() ? "unknown" : version.substr(0, version.find_first_of("-_\n"));
}

std::string_view Embedded(std::string_view name) {
  const std::vector<EmbeddedFile> files = UnpackingScript();
  return std::ranges::find(files, name, &EmbeddedFile::name)->contents;
}

std::string PortOf(const Architecture& arch) { return std::string(TargetOf(arch).debian_port); }

std::string FramehopDirectory() {
  return fmt::format("{}/framehop-{}", CacheDirectory(), PortOf(*HostArchitecture()));
}

// Returns what it printed.
absl::StatusOr<std::string> RunScript(const std::vector<std::string>& command,
                                      std::string_view task) {
  ASSIGN_OR_RETURN(CommandResult result, RunCommand(command));
  if (result.exit_code == 0) return result.output;
  absl::StripAsciiWhitespace(&result.errors);
  return absl::UnavailableError(fmt::format("cannot {}: {}", task, result.errors));
}

using FetchedSet = std::pair<const Architecture*, std::string_view>;

std::vector<FetchedSet> SetsFor(const std::vector<const Architecture*>& archs, bool newest) {
  std::vector<FetchedSet> sets;
  for (const Architecture* arch : archs) {
    if (PortOf(*arch).empty()) continue;
    sets.emplace_back(arch, newest ? kNewestLibunwind : kInProcessLibraries);
    // The host has truestack's own libunwind, and the system's perf.
    if (!newest && arch != HostArchitecture()) sets.emplace_back(arch, kPeerPrograms);
  }
  if (newest) sets.emplace_back(HostArchitecture(), kNewestForHost);
  return sets;
}

}  // namespace

std::string DebianBuild::VersionOf(const std::string& package) const {
  if (!package_list.empty())
    return WithoutRevision(VersionInList(ReadWholeFile(package_list).value_or(""), package));
  const auto said = RunCommand({"dpkg-query", "--show", "--showformat=${Version}\n", package});
  return WithoutRevision(said.ok() && said->exit_code == 0 ? said->output : "");
}

std::string PinnedVersionOf(const std::string& package) {
  return WithoutRevision(VersionInList(Embedded("debian.lock"), package));
}

absl::StatusOr<DebianBuild> FindFetched(const Architecture& arch, std::string_view set) {
  const Target& target = TargetOf(arch);
  if (target.debian_port.empty())
    return absl::UnimplementedError(fmt::format("Debian 12 has no {} programs", arch.name));
  const std::string root = fmt::format("{}/{}-{}", CacheDirectory(), set, target.debian_port);
  DebianBuild build = {.root = root, .package_list = root + "/packages.txt"};
  if (access(build.package_list.c_str(), F_OK) != 0) {
    return absl::NotFoundError(fmt::format("run `truestack fetch-peers {}{}`",
                                           set.starts_with("newest") ? "--newest " : "",
                                           arch.name));
  }
  if (&arch != HostArchitecture()) {
    ASSIGN_OR_RETURN(const Qemu qemu, FindQemu(arch));
    // With the root as QEMU's -L, its files would stand in for recorded ones of the same name.
    build.launcher = Joined(qemu.command, {"-L", "/"});
  }
  build.launcher =
      Joined(build.launcher, {fmt::format("{}/lib/{}/{}", root, target.multiarch, target.loader),
                              "--inhibit-cache", "--library-path",
                              fmt::format("{0}/lib/{1}:{0}/usr/lib/{1}", root, target.multiarch)});
  return build;
}

absl::StatusOr<DebianBuild> FindFramehop() {
  const std::string directory = FramehopDirectory();
  // Another version of truestack may have built it, with another interface.
  if (ReadWholeFile(directory + "/framehop_adapter.rs").value_or("") !=
      Embedded("framehop_adapter.rs")) {
    return absl::NotFoundError("run `truestack fetch-peers x86_64`");
  }
  const Bundle* bundle = Bundle::Find();
  return DebianBuild{directory + "/libframehop.so",
                     bundle != nullptr ? bundle->Launcher() : std::vector<std::string>(),
                     directory + "/packages.txt"};
}

DebianBuild FindHostLibrary(const std::string& file) {
  const Bundle* bundle = Bundle::Find();
  if (bundle == nullptr) return {};
  // The user's own may need a newer C library than ours.
  const char* search_path = std::getenv("LD_LIBRARY_PATH");
  for (const absl::string_view directory :
       absl::StrSplit(search_path == nullptr ? "" : search_path, ':', absl::SkipEmpty())) {
    if (access(absl::StrCat(directory, "/", file).c_str(), F_OK) == 0) return {};
  }
  return {.launcher = bundle->Launcher(), .package_list = bundle->libraries() + "/packages.txt"};
}

absl::StatusOr<std::vector<const Architecture*>> ArchitecturesNamed(
    const std::vector<std::string>& names) {
  std::vector<const Architecture*> archs;
  if (names.empty()) archs.assign(Architectures().begin(), Architectures().end());
  for (const std::string& name : names) {
    if (archs.emplace_back(ArchitectureNamed(name)) != nullptr) continue;
    return absl::InvalidArgumentError(
        fmt::format("no architecture '{}'; use some of {}", name, ArchitectureNames()));
  }
  return archs;
}

absl::StatusOr<std::string> FetchPeers(const std::vector<std::string>& arch_names, bool newest) {
  ASSIGN_OR_RETURN(const auto archs, ArchitecturesNamed(arch_names));
  ASSIGN_OR_RETURN(const auto directory, TemporaryDirectory::Create());
  const auto script = [&](std::string_view name) {
    return fmt::format("{}/{}", directory->path(), name);
  };
  for (const auto& [name, contents] : UnpackingScript())
    RETURN_IF_ERROR(WriteWholeFile(script(name), contents));
  const std::vector<FetchedSet> sets = SetsFor(archs, newest);
  if (newest) {
    std::vector<std::string> command = {"python3", script("update_lock.py")};
    for (const auto& [arch, set] : sets)
      command.push_back(fmt::format("{}:{}", set, PortOf(*arch)));
    RETURN_IF_ERROR(
        RunScript(command, "look up Debian's newest packages, which needs apt and its keyring")
            .status());
  }
  std::string lines;
  for (const Architecture* arch : archs) {
    if (PortOf(*arch).empty()) lines += fmt::format("{}: Debian 12 has no such port\n", arch->name);
  }
  for (const auto& [arch, set] : sets) {
    ASSIGN_OR_RETURN(
        const std::string root,
        RunScript({"bash", script("unpack_debian.sh"), PortOf(*arch), std::string(set)},
                  fmt::format("fetch Debian's {} packages", PortOf(*arch))));
    lines += fmt::format("{}: {}", arch->name, root);
  }
  if (newest || std::ranges::none_of(archs, HasFramehop)) return lines;
  ASSIGN_OR_RETURN(const std::string built,
                   RunScript({"bash", script("build_framehop.sh"), PortOf(*HostArchitecture()),
                              FramehopDirectory()},
                             "build framehop"));
  return lines + "framehop: " + built;
}

}  // namespace truestack
