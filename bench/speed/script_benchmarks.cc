// `script` as a whole process on real recordings, beside samply, perf and cat.
#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/speed/contest.h"
#include "bench/speed/inputs.h"
#include "bench/speed/real_recordings.h"
#include "generators/recorder/guest/bundle.h"
#include "golden/check/peers/debian_builds.h"
#include "unwind/io/child_process.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

constexpr char kSamplyVersion[] = "0.13.1";

absl::StatusOr<std::string> FindSamply() {
  if (const std::optional<std::string> own = FindOnPath("samply")) return *own;
  ASSIGN_OR_RETURN(
      const CommandResult installer,
      RunCommand({"generators/packages/install_conda_package.sh", "samply", kSamplyVersion}));
  if (installer.exit_code != 0)
    return absl::NotFoundError("put samply, micromamba or conda on PATH. " + installer.errors);
  return installer.output.substr(0, installer.output.find('\n')) + "/bin/samply";
}

// Frames in no mapping are left out, since perf ends many a stack with a false one.
// So are those of an idle CPU, which samply drops.
double FramesInPerfText(const std::string& path) {
  std::ifstream in(path);
  double frames = 0;
  bool is_idle = false;
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with('\t')) {
      is_idle = line.starts_with("swapper ");
    } else if (!is_idle && !line.ends_with("([unknown])")) {
      ++frames;
    }
  }
  return frames;
}

// A stack is a frame and the index of an earlier stack. One with no address is samply's own remark.
double FramesInFirefoxProfile(const std::string& path) {
  double frames = 0;
  const auto profile = nlohmann::json::parse(std::ifstream(path));
  for (const auto& thread : profile.at("threads")) {
    const auto& stacks = thread.at("stackTable");
    std::vector<double> depths;
    for (const auto& prefix : stacks.at("prefix")) {
      const size_t frame = stacks.at("frame").at(depths.size());
      depths.push_back((prefix.is_null() ? 0 : depths.at(prefix)) +
                       (thread.at("frameTable").at("address").at(frame) == -1 ? 0 : 1));
    }
    for (const auto& stack : thread.at("samples").at("stack"))
      frames += stack.is_null() ? 0 : depths.at(stack);
  }
  return frames;
}

absl::StatusOr<Words> NewestPerf() {
  const Architecture& host = *HostArchitecture();
  if (!FindFetched(host, kNewestForHost).ok())
    RETURN_IF_ERROR(FetchPeers({std::string(host.name)}, /*newest=*/true).status());
  ASSIGN_OR_RETURN(const DebianBuild build, FindFetched(host, kNewestForHost));
  return Joined(build.launcher, {build.root + "/usr/bin/perf"});
}

// samply names no inlined calls. It names nothing at all until its profile is viewed.
Words Folding(const std::string& recording) {
  return {kTruestack, "script", "-i", recording, "--no-inline", "--format", "folded"};
}

// perf's default fields, with inlined calls. It would otherwise stop at 127 frames.
Words Printing(const Words& tool, const std::string& recording) {
  return Joined(tool, {"script", "-i", recording, "--max-stack=1024"});
}

absl::StatusOr<TimedCommand> Samply(const std::string& recording) {
  ASSIGN_OR_RETURN(const std::string samply, FindSamply());
  // It prints its warnings on stdout, where they would pass for its first output.
  return TimedCommand({"sh", "-c", R"(exec "$@" 3>&1 >&2)", "sh", samply, "import", "--save-only",
                       "-o", "/dev/fd/3", recording});
}

absl::Status ExpectSamplysFrames(Contest& contest, const std::string& recording,
                                 TimedCommand& samply) {
  // Folded stacks have weights, which do not tell how many samples there were.
  const std::string text = ScratchPath("text");
  const std::string profile = ScratchPath("profile.json");
  TimedCommand each_sample(
      {kTruestack, "script", "-i", recording, "--no-inline", "-F", "comm,ip,dso"});
  RETURN_IF_ERROR(each_sample.Run(text).status());
  RETURN_IF_ERROR(samply.Run(profile).status());
  return contest.ExpectSameWork("frames", FramesInPerfText(text), FramesInFirefoxProfile(profile));
}

absl::Status CompareFolded(Contest& contest, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string recording, RealRecording(name));
  TimedCommand script(Folding(recording));
  ASSIGN_OR_RETURN(TimedCommand samply, Samply(recording));
  TimedCommand cat({"cat", recording});
  RETURN_IF_ERROR(ExpectSamplysFrames(contest, recording, samply));
  ASSIGN_OR_RETURN(
      const auto seconds,
      contest.TakeTurns({script.AsContender(), samply.AsContender(), cat.AsContender()}));
  contest.Report("truestack s", seconds[0]);
  contest.Report("samply s", seconds[1]);
  contest.Report("cat s", seconds[2]);
  contest.Report("samply MiB", samply.peak_mib());
  contest.ReportAtLeast("ratio", seconds[1] / seconds[0], 5);
  contest.ReportAtMost("truestack MiB", script.peak_mib(), samply.peak_mib());
  contest.ReportAtMost("times cat's time", seconds[0] / seconds[2], 3);
  return absl::OkStatus();
}

// Two whole runs at once share nothing, so they show the most that a second CPU gives here.
absl::Status CompareThreads(Contest& contest) {
  ASSIGN_OR_RETURN(const std::string recording, RealRecording("g++-2GB"));
  const Words alone = Joined(Folding(recording), {"--threads=1"});
  TimedCommand one(alone);
  TimedCommand two(Joined(Folding(recording), {"--threads=2"}));
  TimedCommand twice(Joined({"sh", "-c", R"("$@" & "$@" && wait $!)", "sh"}, alone));
  RETURN_IF_ERROR(one.Run(ScratchPath("one")).status());
  RETURN_IF_ERROR(two.Run(ScratchPath("two")).status());
  ASSIGN_OR_RETURN(const std::string of_one, ReadWholeFile(ScratchPath("one")));
  if (of_one.empty() || ReadWholeFile(ScratchPath("two")).value_or("") != of_one)
    return absl::AbortedError("one thread and two print different stacks");
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({one.AsContender(), two.AsContender(), twice.AsContender()}));
  contest.Report("one thread s", seconds[0]);
  contest.Report("two threads s", seconds[1]);
  contest.Report("ratio of two processes", 2 * seconds[0] / seconds[2]);
  contest.ReportAtLeast("ratio", seconds[0] / seconds[1], 1.7);
  return absl::OkStatus();
}

absl::Status CompareText(Contest& contest, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string recording, RealRecording(name));
  ASSIGN_OR_RETURN(const Words newest, NewestPerf());
  TimedCommand script(Printing({kTruestack}, recording));
  TimedCommand perf(Printing(newest, recording));
  const std::string text = ScratchPath("text");
  RETURN_IF_ERROR(script.Run(text).status());
  const double frames = FramesInPerfText(text);
  RETURN_IF_ERROR(perf.Run(text).status());
  RETURN_IF_ERROR(contest.ExpectSameWork("frames", frames, FramesInPerfText(text)));
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({script.AsContender(), perf.AsContender()}));
  contest.Report("truestack s", seconds[0]);
  contest.Report("perf s", seconds[1]);
  contest.Report("truestack MiB", script.peak_mib());
  contest.Report("perf MiB", perf.peak_mib());
  contest.ReportAtLeast("ratio", seconds[1] / seconds[0], 25);
  return absl::OkStatus();
}

absl::Status ExpectAhead(Contest& contest, TimedCommand& ours, TimedCommand& peer,
                         const std::string& our_output, const std::string& peers_output) {
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({ours.AsContender(our_output), peer.AsContender(peers_output),
                                      ours.UntilOutput(), peer.UntilOutput()}));
  const auto compare = [&](const std::string& figure, double our_value, double peers_value) {
    contest.Report(figure + ", truestack", our_value);
    contest.Report(figure + ", peer", peers_value);
    contest.ReportAtLeast(figure + ", ratio", peers_value / our_value, 1);
  };
  compare("whole s", seconds[0], seconds[1]);
  compare("first s", seconds[2], seconds[3]);
  compare("MiB", ours.peak_mib(), peer.peak_mib());
  return absl::OkStatus();
}

// perf takes minutes on some of these, so its timed run is also the one that is counted.
absl::Status StayAheadOfPerf(Contest& contest, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string recording, RealRecording(name));
  ASSIGN_OR_RETURN(const Words newest, NewestPerf());
  TimedCommand script(Printing({kTruestack}, recording));
  TimedCommand perf(Printing(newest, recording));
  RETURN_IF_ERROR(script.Run().status());  // This brings the files into the page cache.
  RETURN_IF_ERROR(ExpectAhead(contest, script, perf, ScratchPath("ours"), ScratchPath("peers")));
  return contest.ExpectSameWork("frames", FramesInPerfText(ScratchPath("ours")),
                                FramesInPerfText(ScratchPath("peers")));
}

absl::Status StayAheadOfSamply(Contest& contest, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string recording, RealRecording(name));
  // samply finds no sample in a compressed recording, so it is spared that part of the work.
  ASSIGN_OR_RETURN(const std::string its_input, name == "zstd" ? Expanded(recording) : recording);
  TimedCommand script(Folding(recording));
  ASSIGN_OR_RETURN(TimedCommand samply, Samply(its_input));
  RETURN_IF_ERROR(ExpectSamplysFrames(contest, recording, samply));
  return ExpectAhead(contest, script, samply, "/dev/null", "/dev/null");
}

}  // namespace

void AddScriptContests() {
  for (const std::string name : {"g++", "g++-user"}) {
    AddContest("script/folded/" + name, 9,
               [name](Contest& contest) { return CompareFolded(contest, name); });
    AddContest("script/text/" + name, 3,
               [name](Contest& contest) { return CompareText(contest, name); });
  }
  AddContest("script/threads", 9, CompareThreads);
  for (const std::string name : {"system", "zstd", "large"}) {
    AddContest("script/" + name + "/perf", 1,
               [name](Contest& contest) { return StayAheadOfPerf(contest, name); });
    AddContest("script/" + name + "/samply", 5,
               [name](Contest& contest) { return StayAheadOfSamply(contest, name); });
  }
}

}  // namespace truestack::bench
