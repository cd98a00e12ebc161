#include "golden/check/peers/capture_peers.h"

#include <algorithm>

#include "generators/recorder/guest/bundle.h"
#include "golden/check/peers/debian_builds.h"
#include "golden/check/peers/printing_peer.h"
#include "golden/check/peers/replay_peer.h"
#include "unwind/io/child_process.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

std::vector<EmbeddedFile> ReplayPrograms();

namespace {

using StartedPeer = absl::StatusOr<std::unique_ptr<Peer>>;

std::string_view ReplayProgram(const std::string& name) {
  const std::vector<EmbeddedFile> programs = ReplayPrograms();
  const auto found = std::ranges::find(programs, name, &EmbeddedFile::name);
  return found == programs.end() ? "" : found->contents;
}

// The last word of "perf version 6.1.187".
std::string VersionOf(PeerCommand command, Seconds patience) {
  command.words.emplace_back("--version");
  PeerProcess process(command, patience);
  const std::string_view line = process.ReadLine(200).value_or("unknown");
  return std::string(line.substr(line.rfind(' ') + 1));
}

std::string RemedyFor(const DebianBuild& build, const std::string& library) {
  return build.root.empty() ? "install " + library
                            : "remove " + build.root + ", and fetch the peers again";
}

StartedPeer StartLibdw(const PeerInput& /*input*/, bool is_newest, Seconds patience) {
  ASSIGN_OR_RETURN(const DebianBuild build, is_newest
                                                ? FindFetched(*HostArchitecture(), kNewestForHost)
                                                : FindHostLibrary("libdw.so.1"));
  const PeerCommand command = {Joined(build.launcher, {std::string(kEmbeddedPath)}),
                               ReplayProgram("libdw_replay")};
  return StartReplayPeer(command, VersionOf(command, patience), RemedyFor(build, "elfutils' libdw"),
                         patience, PeerEnding::kUnsaid);
}

StartedPeer StartLibunwind(const PeerInput& input, bool is_newest, Seconds patience) {
  const std::string arch(input.task.name);
  const std::string_view replay = ReplayProgram("libunwind_replay." + arch);
  if (replay.empty()) return absl::UnimplementedError("truestack has no adapter for it on " + arch);
  ASSIGN_OR_RETURN(const DebianBuild build,
                   !is_newest && &input.task == HostArchitecture()
                       ? FindHostLibrary("libunwind.so.8")
                       : FindFetched(input.task, is_newest ? kNewestLibunwind : kPeerPrograms));
  return StartReplayPeer({Joined(build.launcher, {std::string(kEmbeddedPath), arch}), replay},
                         build.VersionOf("libunwind8"), RemedyFor(build, "libunwind"), patience,
                         PeerEnding::kCut);
}

StartedPeer StartFramehop(const PeerInput& input, bool /*is_newest*/, Seconds patience) {
  if (!HasFramehop(&input.task))
    return absl::UnimplementedError("it unwinds only x86_64 and aarch64");
  ASSIGN_OR_RETURN(const DebianBuild build, FindFramehop());
  return StartReplayPeer({Joined(build.launcher, {std::string(kEmbeddedPath), build.root}),
                          ReplayProgram("framehop_replay")},
                         build.VersionOf("librust-framehop-dev"),
                         "remove its folder, and fetch the peers again", patience,
                         PeerEnding::kCut);
}

// Debian 12's is the one that would have made the recording, which is the kernel's. The newest
// unwinds other architectures than its own.
StartedPeer StartPerf(const PeerInput& input, bool is_newest, Seconds patience) {
  ASSIGN_OR_RETURN(const DebianBuild build, is_newest
                                                ? FindFetched(*HostArchitecture(), kNewestForHost)
                                            : &input.kernel == HostArchitecture()
                                                ? DebianBuild()
                                                : FindFetched(input.kernel, kPeerPrograms));
  const auto path = build.root.empty() ? FindOnPath("perf") : build.root + "/usr/bin/perf";
  if (!path) return absl::NotFoundError("no perf on PATH; install linux-perf");
  const std::vector<std::string> perf = Joined(build.launcher, {*path});
  // The user's settings, servers and cache of files must not change the score.
  const std::vector<std::string> script =
      Joined(Joined({"env", "PERF_CONFIG=/dev/null", "DEBUGINFOD_URLS="}, perf),
             {"--buildid-dir", input.recording + ".cache", "script", "--no-inline",
              "--max-stack=20000", "--fields=tid,time,ip,dso", "-i", input.recording});
  return StartPrintingPeer(is_newest ? "perf@newest" : "perf", {script},
                           VersionOf({perf}, patience), patience);
}

constexpr CapturePeer kCapturePeers[] = {
    {"libdw", StartLibdw},
    {"libdw@newest", StartLibdw, /*is_newest=*/true},
    {"libunwind", StartLibunwind},
    {"libunwind@newest", StartLibunwind, /*is_newest=*/true},
    {"perf", StartPerf, /*is_newest=*/false, /*needs_file=*/true},
    {"perf@newest", StartPerf, /*is_newest=*/true, /*needs_file=*/true},
    {"framehop", StartFramehop},
};

}  // namespace

std::span<const CapturePeer> CapturePeers() { return kCapturePeers; }

}  // namespace truestack
