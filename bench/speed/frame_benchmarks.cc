// The engine's time for a frame, in this process, beside libdw, libunwind and framehop.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "bench/speed/contest.h"
#include "bench/speed/inputs.h"
#include "bench/speed/real_recordings.h"
#include "generators/recorder/guest/bundle.h"
#include "golden/check/peers/debian_builds.h"
#include "golden/check/peers/replay/framehop_session.h"
#include "golden/check/peers/replay/libdw_session.h"
#include "golden/check/peers/replay/libunwind_session.h"
#include "golden/check/peers/replay_peer.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

constexpr int kFrameRounds = 9;
// Together they do not fit in the CPU's caches.
constexpr size_t kMostSamples = 4000;

struct FramePeer {
  std::string name;
  int passes;  // From memory. One pass of a quick unwinder is too short to time.
  // The least that the engine must be faster by. 0 where there is no target.
  double cold_on_compiler;
  double cold_elsewhere;
  double from_memory;
};
constexpr int kEnginePasses = 30;

absl::StatusOr<replay::SessionMaker> LoadPeer(const std::string& peer, const Architecture& arch) {
  if (peer == "libdw") return replay::MakeLibdwSession;
  std::string error;
  replay::SessionMaker make;
  if (peer == "framehop") {
    if (!FindFramehop().ok()) RETURN_IF_ERROR(FetchPeers({"x86_64"}, /*newest=*/false).status());
    ASSIGN_OR_RETURN(const DebianBuild build, FindFramehop());
    make = replay::LoadFramehop(build.root, error);
  } else {
    // The adapter then finds the pinned libraries by name.
    const std::string own = fmt::format("libunwind-{}.so.8", arch.name);
    for (const std::string& file : Words{"liblzma.so.5", "libunwind.so.8", own})
      dlopen((Bundle::Find()->libraries() + "/" + file).c_str(), RTLD_NOW | RTLD_GLOBAL);
    make = replay::LoadLibunwind(arch.name, error);
  }
  if (make == nullptr) return absl::NotFoundError(error);
  return make;
}

// The samples on which the engine and a peer agree, since only the same work can be compared.
class AgreedSamples {
 public:
  // This warms the caches of both.
  AgreedSamples(const HeldSamples& held, Unwinder& engine, replay::Session& peer) {
    const Task task = held.task();
    for (const std::string& record : held.records()) {
      const auto sample = std::get<perf::Sample>(held.Decode(record).body);
      const std::optional<replay::Capture> capture = CaptureOf(*task.arch, sample);
      if (!capture) continue;
      engine.Unwind(task, sample, stack_);
      addresses_.clear();
      peer.Unwind(*capture, addresses_);
      for (uint64_t& address : addresses_) address &= task.arch->code_address_mask;
      if (!std::ranges::equal(stack_.frames, addresses_, {}, &Frame::address)) continue;
      samples_.push_back(sample);
      captures_.push_back(*capture);
      frames_ += static_cast<double>(addresses_.size());
    }
  }

  double count() const { return static_cast<double>(samples_.size()); }
  double frames() const { return frames_; }

  void UnwindWith(Unwinder& engine, const Task& task) {
    ForEach([&](size_t index) { engine.Unwind(task, samples_[index], stack_); });
  }
  void UnwindWith(replay::Session& peer) {
    ForEach([&](size_t index) {
      addresses_.clear();
      peer.Unwind(captures_[index], addresses_);
    });
  }

 private:
  // Both sides have the next sample fetched meanwhile, as `script` does.
  template <typename Unwind>
  void ForEach(Unwind unwind) {
    for (size_t index = 0; index < samples_.size(); ++index) {
      if (index + 1 < samples_.size()) Unwinder::Prefetch(samples_[index + 1]);
      unwind(index);
    }
  }

  std::vector<perf::Sample> samples_;
  std::vector<replay::Capture> captures_;
  double frames_ = 0;
  Stack stack_;
  std::vector<uint64_t> addresses_;
};

absl::Status CompareFrames(Contest& contest, const absl::StatusOr<std::string>& recording,
                           const FramePeer& peer, double cold_target) {
  RETURN_IF_ERROR(recording.status());
  ASSIGN_OR_RETURN(const auto held, HeldSamples::Read(*recording, kMostSamples));
  const Task task = held->task();
  ASSIGN_OR_RETURN(const replay::SessionMaker make_session, LoadPeer(peer.name, *task.arch));
  PeerFiles files;
  ASSIGN_OR_RETURN(const replay::Process process, DescribeProcess(*task.arch, task.user, files));
  Unwinder warm_engine;
  const auto warm_peer = make_session(process);
  AgreedSamples samples(*held, warm_engine, *warm_peer);
  const double agreed = samples.count() / static_cast<double>(held->records().size());
  if (agreed < 0.5) return absl::AbortedError("the two disagree on most samples");

  // When cold, each side also opens the files.
  const auto cold_engine = [&] {
    const std::unique_ptr<TaskTable> tasks = held->NewTasks();
    Unwinder engine;
    samples.UnwindWith(engine, {"", task.arch, tasks->Find({}).user, task.kernel});
  };
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({OnThisThread(cold_engine), OnThisThread([&] {
                                        samples.UnwindWith(*make_session(process));
                                      }),
                                      OnThisThread([&] {
                                        for (int pass = 0; pass < kEnginePasses; ++pass)
                                          samples.UnwindWith(warm_engine, task);
                                      }),
                                      OnThisThread([&] {
                                        for (int pass = 0; pass < peer.passes; ++pass)
                                          samples.UnwindWith(*warm_peer);
                                      })}));
  const auto compare = [&](const std::string& state, double ours, double theirs, double target) {
    contest.Report("engine " + state + " ns", ours * 1e9 / samples.frames());
    contest.Report("peer " + state + " ns", theirs * 1e9 / samples.frames());
    contest.Report("ratio " + state, theirs / ours);
    if (target != 0) contest.ReportAtLeast("ratio " + state, theirs / ours, target);
  };
  compare("cold", seconds[0], seconds[1], cold_target);
  compare("from memory", seconds[2] / kEnginePasses, seconds[3] / peer.passes, peer.from_memory);
  contest.Report("agreed %", 100 * agreed);
  contest.Report("frames/sample", samples.frames() / samples.count());
  return absl::OkStatus();
}

// libdw gets nowhere in Debian's armv7 and riscv64 C libraries, which have few DWARF tables. Only
// under QEMU does libunwind read another machine's stacks.
bool CanUnwind(const std::string& peer, const Architecture* arch) {
  if (peer == "libdw") return arch->name != "armv7" && arch->name != "riscv64";
  return peer == "framehop" ? HasFramehop(arch) : arch == HostArchitecture();
}

}  // namespace

void AddFrameContests() {
  for (const FramePeer& peer :
       {FramePeer{"libdw", 1, 5, 0, 50}, FramePeer{"libunwind", 1, 0, 0, 10},
        FramePeer{"framehop", 10, 1, 1, 1}}) {
    AddContest("frame/g++/" + peer.name, kFrameRounds, [peer](Contest& contest) {
      return CompareFrames(contest, RealRecording("g++"), peer, peer.cold_on_compiler);
    });
    for (const Architecture* arch : Architectures()) {
      if (!CanUnwind(peer.name, arch)) continue;
      AddContest("frame/" + std::string(arch->name) + "/" + peer.name, kFrameRounds,
                 [peer, arch](Contest& contest) {
                   return CompareFrames(contest, RecordWorkload(*arch, {"dwarf", "all"}), peer,
                                        peer.cold_elsewhere);
                 });
    }
  }
}

}  // namespace truestack::bench
