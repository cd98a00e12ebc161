#include "golden/check/peers/debian_builds.h"

#include <fmt/format.h>
#include <unistd.h>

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

std::string DirectoryOf(const Target& target) {
  return fmt::format("peers-{}", target.debian_port);
}

// Where the unpacking script puts things.
std::string CacheDirectory() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return fmt::format("{}/truestack/debian-12", cache);
  const char* home = std::getenv("HOME");
  return fmt::format("{}/.cache/truestack/debian-12", home == nullptr ? "" : home);
}

}  // namespace

std::string DebianBuild::VersionOf(const std::string& package) const {
  std::string version;
  if (package_list.empty()) {
    const auto said = RunCommand({"dpkg-query", "--show", "--showformat=${Version}\n", package});
    if (said.ok() && said->exit_code == 0) version = said->output;
  } else {
    // Each line ends with FOLDER/PACKAGE_VERSION_PORT.deb.
    const std::string list = ReadWholeFile(package_list).value_or("");
    const size_t start = list.find("/" + package + "_");
    if (start != std::string::npos) version = list.substr(start + package.size() + 2);
  }
  // Without Debian's revision.
  return version.empty() ? "unknown" : version.substr(0, version.find_first_of("-_\n"));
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
  if (target.debian_port.empty())
    return absl::NotFoundError(fmt::format("Debian 12 has no {} programs", arch.name));
  const std::string root = CacheDirectory() + "/" + DirectoryOf(target);
  const std::string package_list = root + "/packages.txt";
  if (access(package_list.c_str(), F_OK) != 0)
    return absl::NotFoundError(fmt::format("run `truestack fetch-peers {}`", arch.name));
  ASSIGN_OR_RETURN(const Qemu qemu, FindQemu(arch));
  // With the root as QEMU's -L, its files would stand in for recorded ones of the same name.
  return DebianBuild{
      root,
      Joined(qemu.command,
             {"-L", "/", fmt::format("{}/lib/{}/{}", root, target.multiarch, target.loader),
              "--inhibit-cache", "--library-path",
              fmt::format("{0}/lib/{1}:{0}/usr/lib/{1}", root, target.multiarch)}),
      package_list};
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
    if (arch == HostArchitecture()) {
      lines += fmt::format("{}: truestack's own libunwind, and this system's perf\n", arch->name);
      continue;
    }
    const Target& target = TargetOf(*arch);
    const std::string port(target.debian_port);
    if (port.empty()) {
      lines += fmt::format("{}: Debian 12 has no such port\n", arch->name);
      continue;
    }
    ASSIGN_OR_RETURN(CommandResult result,
                     RunCommand({"bash", directory->path() + "/unpack_debian.sh", port, "peers"}));
    absl::StripAsciiWhitespace(&result.errors);
    if (result.exit_code != 0) {
      return absl::UnavailableError(
          fmt::format("cannot fetch Debian's {} packages: {}", port, result.errors));
    }
    lines += fmt::format("{}: {}", arch->name, result.output);
  }
  return lines;
}

}  // namespace truestack
