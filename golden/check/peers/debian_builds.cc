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

// `set` is one of debian_sets.txt.
absl::StatusOr<DebianBuild> FindFetched(const Architecture& arch, std::string_view set) {
  const Target& target = TargetOf(arch);
  if (target.debian_port.empty())
    return absl::NotFoundError(fmt::format("Debian 12 has no {} programs", arch.name));
  const std::string root = fmt::format("{}/{}-{}", CacheDirectory(), set, target.debian_port);
  DebianBuild build = {.root = root, .package_list = root + "/packages.txt"};
  if (access(build.package_list.c_str(), F_OK) == 0) return build;
  return absl::NotFoundError(fmt::format("run `truestack fetch-peers {}`", arch.name));
}

absl::StatusOr<std::string> Fetch(const std::string& script, const std::string& port,
                                  const std::string& set) {
  ASSIGN_OR_RETURN(CommandResult result, RunCommand({"bash", script, port, set}));
  if (result.exit_code == 0) return std::string(absl::StripAsciiWhitespace(result.output));
  absl::StripAsciiWhitespace(&result.errors);
  return absl::UnavailableError(
      fmt::format("cannot fetch Debian's {} packages: {}", port, result.errors));
}

}  // namespace

std::string DebianBuild::VersionOf(const std::string& package) const {
  if (!package_list.empty())
    return WithoutRevision(VersionInList(ReadWholeFile(package_list).value_or(""), package));
  const auto said = RunCommand({"dpkg-query", "--show", "--showformat=${Version}\n", package});
  return WithoutRevision(said.ok() && said->exit_code == 0 ? said->output : "");
}

std::string PinnedVersionOf(const std::string& package) {
  const std::vector<EmbeddedFile> files = UnpackingScript();
  return WithoutRevision(VersionInList(
      std::ranges::find(files, "debian.lock", &EmbeddedFile::name)->contents, package));
}

absl::StatusOr<DebianBuild> FindFetchedLibraries(const Architecture& arch) {
  return FindFetched(arch, "unwinders");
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

absl::StatusOr<DebianBuild> FindDebianBuild(const Architecture& arch) {
  if (&arch == HostArchitecture()) return DebianBuild();
  const Target& target = TargetOf(arch);
  ASSIGN_OR_RETURN(DebianBuild build, FindFetched(arch, "peers"));
  ASSIGN_OR_RETURN(const Qemu qemu, FindQemu(arch));
  // With the root as QEMU's -L, its files would stand in for recorded ones of the same name.
  build.launcher =
      Joined(qemu.command,
             {"-L", "/", fmt::format("{}/lib/{}/{}", build.root, target.multiarch, target.loader),
              "--inhibit-cache", "--library-path",
              fmt::format("{0}/lib/{1}:{0}/usr/lib/{1}", build.root, target.multiarch)});
  return build;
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

absl::StatusOr<std::string> FetchPeers(const std::vector<std::string>& arch_names) {
  ASSIGN_OR_RETURN(const auto archs, ArchitecturesNamed(arch_names));
  ASSIGN_OR_RETURN(const auto directory, TemporaryDirectory::Create());
  for (const auto& [name, contents] : UnpackingScript())
    RETURN_IF_ERROR(WriteWholeFile(fmt::format("{}/{}", directory->path(), name), contents));
  std::string lines;
  for (const Architecture* arch : archs) {
    const Target& target = TargetOf(*arch);
    const std::string port(target.debian_port);
    if (port.empty()) {
      lines += fmt::format("{}: Debian 12 has no such port\n", arch->name);
      continue;
    }
    const std::string script = directory->path() + "/unpack_debian.sh";
    ASSIGN_OR_RETURN(const std::string libraries, Fetch(script, port, "unwinders"));
    // The host has truestack's own libunwind, and the system's perf.
    if (arch != HostArchitecture()) {
      ASSIGN_OR_RETURN(const std::string programs, Fetch(script, port, "peers"));
      lines += fmt::format("{}: {}\n", arch->name, programs);
    }
    lines += fmt::format("{}: {}\n", arch->name, libraries);
  }
  return lines;
}

}  // namespace truestack
