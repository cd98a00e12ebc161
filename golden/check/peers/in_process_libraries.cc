#include "golden/check/peers/in_process_libraries.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "generators/recorder/guest/bundle.h"
#include "generators/recorder/guest/qemu.h"
#include "golden/check/peers/in_process/signal_context.h"
#include "golden/check/peers/in_process_peer.h"
#include "unwind/io/child_process.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

std::vector<EmbeddedFile> Runners();

namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> BundledSysrootOf(const Architecture& arch) {
  if (const Bundle* bundle = Bundle::Find()) return bundle->SysrootOf(arch);
  return absl::NotFoundError("it needs lib/truestack, which is installed beside bin/truestack");
}

// A user's library for the host was built against the system's C library, and gets that.
absl::StatusOr<PeerCommand> RunnerCommand(const PeerInput& input, const std::string& interface,
                                          const FoundLibrary& library, bool is_users) {
  const Architecture& arch = input.task;
  const Target& target = TargetOf(arch);
  const std::vector<EmbeddedFile> runners = Runners();
  const auto runner =
      std::ranges::find(runners, "runner." + std::string(arch.name), &EmbeddedFile::name);
  if (runner == runners.end() || !HasSignalContext(arch))
    return absl::UnimplementedError(fmt::format("truestack has no runner for {}", arch.name));
  const std::vector<std::string> run = {std::string(kEmbeddedPath), interface, library.path};
  // Only under QEMU can the runner have the guest's keys for signed return addresses.
  const bool is_native = &arch == HostArchitecture() && arch.signing_after == nullptr;
  if (is_native && is_users) return PeerCommand{run, runner->contents};

  ASSIGN_OR_RETURN(const std::string sysroot,
                   library.sysroot.empty() ? BundledSysrootOf(arch) : library.sysroot);
  const std::string search_path =
      fmt::format("{}/lib/{}:{}", sysroot, target.multiarch, library.search_path);
  if (is_native) {
    const std::string loader = fmt::format(
        "{}/lib/{}/{}", sysroot, library.sysroot.empty() ? "." : target.multiarch, target.loader);
    return PeerCommand{Joined({loader, "--inhibit-cache", "--library-path", search_path}, run),
                       runner->contents};
  }
  ASSIGN_OR_RETURN(const Qemu qemu, FindQemu(arch));
  std::vector<std::string> words =
      Joined(qemu.command, {"-cpu", std::string(target.qemu_cpu), "-L", sysroot, "-E",
                            "LD_LIBRARY_PATH=" + search_path});
  if (input.qemu_seed) words = Joined(words, {"-seed", std::to_string(*input.qemu_seed)});
  return PeerCommand{Joined(words, run), runner->contents};
}

}  // namespace

absl::StatusOr<FoundLibrary> FindKnownLibrary(const KnownLibrary& library,
                                              const Architecture& arch) {
  const Target& target = TargetOf(arch);
  if (library.package == nullptr) {
    ASSIGN_OR_RETURN(const std::string sysroot, BundledSysrootOf(arch));
    const std::string folder = fmt::format("{}/lib/{}", sysroot, target.multiarch);
    return FoundLibrary{folder + "/" + library.file, PinnedVersionOf("libgcc-s1-amd64-cross"),
                        folder};
  }
  if (library.name == std::string_view("absl") && (&arch == &Aarch64() || arch.back_chain)) {
    return absl::UnimplementedError(fmt::format(
        "on {} it cannot leave a handler's stack without the vDSO, which QEMU lacks", arch.name));
  }
  ASSIGN_OR_RETURN(const DebianBuild build, FindFetched(arch, library.set));
  FoundLibrary found = {fmt::format("{}/usr/lib/{}/{}", build.root, target.multiarch, library.file),
                        build.VersionOf(library.package),
                        fmt::format("{0}/lib/{1}:{0}/usr/lib/{1}", build.root, target.multiarch),
                        library.set == kInProcessLibraries ? "" : build.root};
  if (std::error_code absent; fs::exists(found.path, absent)) return found;
  return absl::UnimplementedError(
      fmt::format("Debian 12 has no {} for {}", library.package, arch.name));
}

std::unique_ptr<Peer> StartKnownLibrary(const KnownLibrary& library, const PeerInput& input,
                                        Seconds patience) {
  const absl::StatusOr<FoundLibrary> found = FindKnownLibrary(library, input.task);
  const absl::StatusOr<PeerCommand> command =
      found.ok() ? RunnerCommand(input, library.interface, *found, /*is_users=*/false)
                 : found.status();
  if (!command.ok()) return MakeAbsentPeer(command.status());
  return StartInProcessPeer(
      input.task, *command, found->version,
      library.package == nullptr ? "install truestack again" : "run `truestack fetch-peers` again",
      patience);
}

std::unique_ptr<Peer> StartOwnLibrary(const std::string& path, const PeerInput& input,
                                      Seconds patience) {
  const absl::StatusOr<std::unique_ptr<ElfFile>> file = ElfFile::Open(path);
  if (!file.ok()) return MakeAbsentPeer(file.status());
  if ((*file)->arch() != &input.task)
    return MakeAbsentPeer(
        absl::NotFoundError(fmt::format("{} is not built for {}", path, input.task.name)));
  std::error_code ignored;
  const fs::path whole = fs::absolute(path, ignored);
  const absl::StatusOr<PeerCommand> command = RunnerCommand(
      input, "truestack", {.path = whole, .search_path = whole.parent_path()}, /*is_users=*/true);
  if (!command.ok()) return MakeAbsentPeer(command.status());
  return StartInProcessPeer(input.task, *command, "unknown",
                            "it must export truestack_unwind, as truestack_unwinder.h declares it",
                            patience);
}

}  // namespace truestack
