#include "golden/check/peers/known_peers.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_split.h"
#include "golden/check/peers/debian_builds.h"
#include "golden/check/peers/printing_peer.h"
#include "golden/check/peers/replay/libdw_session.h"
#include "golden/check/peers/replay_peer.h"
#include "unwind/io/child_process.h"
#include "unwind/io/embedded_file.h"

namespace truestack {

std::vector<EmbeddedFile> ReplayPrograms();

namespace {

using Words = std::vector<std::string>;

class AbsentPeer final : public Peer {
 public:
  explicit AbsentPeer(absl::string_view message) {
    report_ = {.status = UnwinderStatus::kNotInstalled, .message = std::string(message)};
  }
  absl::Status Unwind(const perf::Record& /*record*/, const Task& /*task*/,
                      PeerStack& /*stack*/) override {
    return absl::OkStatus();
  }
};

Words Joined(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string_view ReplayProgram(const std::string& name) {
  const std::vector<EmbeddedFile> programs = ReplayPrograms();
  const auto found = std::ranges::find(programs, name, &EmbeddedFile::name);
  return found == programs.end() ? "" : found->contents;
}

// The last word of "perf version 6.1.187".
std::string PerfVersion(const Words& perf, Seconds patience) {
  PeerProcess process({Joined(perf, {"--version"})}, patience);
  const std::string_view line = process.ReadLine(200).value_or("unknown");
  return std::string(line.substr(line.rfind(' ') + 1));
}

}  // namespace

bool HasLibunwindAdapter(const Architecture& arch) {
  return !ReplayProgram("libunwind_replay." + std::string(arch.name)).empty();
}

std::unique_ptr<Peer> StartLibdw(const PeerInput& /*input*/, Seconds patience) {
  return StartReplayPeer({{std::string(kEmbeddedPath)}, ReplayProgram("libdw_replay")},
                         replay::LibdwVersion(), "install libdw1", patience, PeerEnding::kUnsaid);
}

std::unique_ptr<Peer> StartLibunwind(const PeerInput& input, Seconds patience) {
  const std::string arch(input.task.name);
  const std::string_view replay = ReplayProgram("libunwind_replay." + arch);
  if (replay.empty())
    return std::make_unique<AbsentPeer>("truestack has no adapter for it on " + arch);
  const absl::StatusOr<DebianBuild> build = FindDebianBuild(input.task);
  if (!build.ok()) return std::make_unique<AbsentPeer>(build.status().message());
  return StartReplayPeer({Joined(build->launcher, {std::string(kEmbeddedPath), arch}), replay},
                         build->VersionOf("libunwind8"),
                         build->root.empty()
                             ? "install libunwind8"
                             : "remove " + build->root + ", and run `truestack fetch-peers`",
                         patience, PeerEnding::kCut);
}

// The perf that would have made the recording, which is the kernel's.
std::unique_ptr<Peer> StartPerf(const PeerInput& input, Seconds patience) {
  const absl::StatusOr<DebianBuild> build = FindDebianBuild(input.kernel);
  if (!build.ok()) return std::make_unique<AbsentPeer>(build.status().message());
  const auto path = build->root.empty() ? FindOnPath("perf") : build->root + "/usr/bin/perf";
  if (!path) return std::make_unique<AbsentPeer>("no perf on PATH; install linux-perf");
  const Words perf = Joined(build->launcher, {*path});
  // The user's settings and cache of files must not change the score.
  const Words script = {"--buildid-dir",     input.recording + ".cache", "script", "--no-inline",
                        "--max-stack=20000", "--fields=tid,time,ip,dso", "-i",     input.recording};
  return StartPrintingPeer("perf", {Joined(Joined({"env", "PERF_CONFIG=/dev/null"}, perf), script)},
                           PerfVersion(perf, patience), patience);
}

std::unique_ptr<Peer> StartCommand(const std::string& command, const PeerInput& input,
                                   Seconds patience) {
  Words words = {command};
  if (access(command.c_str(), F_OK) != 0) words = absl::StrSplit(command, ' ', absl::SkipEmpty());
  std::string& program = words.front();
  if (program.find('/') == std::string::npos)
    program = FindOnPath(program).value_or("./" + program);
  if (access(program.c_str(), X_OK) != 0) {
    return std::make_unique<AbsentPeer>(access(program.c_str(), F_OK) == 0
                                            ? program + " is not executable"
                                            : "no such program here or on PATH");
  }
  return StartPrintingPeer("cmd:" + command, {Joined(words, {input.recording})}, "unknown",
                           patience);
}

}  // namespace truestack
