#include "golden/check/peers/debian_builds.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "generators/kernel_model/target.h"
#include "unwind/elf/elf_file.h"
#include "unwind/io/child_process.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/status_macros.h"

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

const Architecture* HostArchitecture() {
  const auto self = ElfFile::Open("/proc/self/exe");
  return self.ok() ? (*self)->arch() : nullptr;
}

std::string DebianBuild::VersionOf(const std::string& package) const {
  const auto result =
      root.empty() ? RunCommand({"dpkg-query", "--show", "--showformat=${Version}\n", package})
                   : RunCommand({"cat", root + "/.versions/" + package});
  if (!result.ok() || result->exit_code != 0) return "unknown";
  // Without Debian's revision.
  return result->output.substr(0, result->output.find_first_of("-\n"));
}

absl::StatusOr<DebianBuild> FindDebianBuild(const Architecture& arch) {
  if (&arch == HostArchitecture()) return DebianBuild();
  const Target& target = TargetOf(arch);
  if (target.debian_port.empty())
    return absl::NotFoundError(fmt::format("Debian 12 has no {} programs", arch.name));
  const std::string root = CacheDirectory() + "/" + DirectoryOf(target);
  if (access((root + "/.packages").c_str(), F_OK) != 0)
    return absl::NotFoundError(fmt::format("run `truestack fetch-peers {}`", arch.name));
  const std::optional<std::string> qemu = FindOnPath(std::string(target.qemu));
  if (!qemu)
    return absl::NotFoundError(fmt::format("no {} on PATH; install qemu-user", target.qemu));
  // With the root as QEMU's -L, its files would stand in for recorded ones of the same name.
  return DebianBuild{
      root,
      {*qemu, "-L", "/", fmt::format("{}/lib/{}/{}", root, target.multiarch, target.loader),
       "--inhibit-cache", "--library-path",
       fmt::format("{0}/lib/{1}:{0}/usr/lib/{1}", root, target.multiarch)}};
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
  std::string lines;
  for (const Architecture* arch : archs) {
    if (arch == HostArchitecture()) {
      lines += fmt::format("{}: this system's own libunwind8 and linux-perf\n", arch->name);
      continue;
    }
    const Target& target = TargetOf(*arch);
    const std::string port(target.debian_port);
    if (port.empty()) {
      lines += fmt::format("{}: Debian 12 has no such port\n", arch->name);
      continue;
    }
    ASSIGN_OR_RETURN(CommandResult result,
                     RunCommand({"bash", "-c", std::string(UnpackingScript().front().contents),
                                 "unpack", DirectoryOf(target), port, "libunwind8", "linux-perf"}));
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
