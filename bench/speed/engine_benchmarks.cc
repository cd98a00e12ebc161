// The engine in this process: its time for a frame, with cold and warm caches, beside libdw and
// libunwind, and what each capture costs to record, to store and to decode.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "bench/speed/contest.h"
#include "bench/speed/inputs.h"
#include "generators/recorder/guest/bundle.h"
#include "golden/check/peers/replay/libdw_session.h"
#include "golden/check/peers/replay/libunwind_session.h"
#include "golden/check/peers/replay_peer.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

constexpr int kFrameRounds = 7;
constexpr size_t kMostSamples = 4000;
// A run of so many samples fits in the CPU's caches. All of them together do not.
constexpr size_t kRunLength = 250;
// The engine makes more passes, or its turns would be too short to time.
constexpr int kEnginePasses = 30;
constexpr int kPeerPasses = 3;

absl::StatusOr<replay::SessionMaker> LoadPeer(const std::string& peer, const Architecture& arch) {
  if (peer == "libdw") return replay::MakeLibdwSession;
  std::string error;
  // The adapter then finds the pinned libraries by name.
  const std::string own = fmt::format("libunwind-{}.so.8", arch.name);
  for (const std::string& file : {std::string("liblzma.so.5"), std::string("libunwind.so.8"), own})
    dlopen((Bundle::Find()->libraries() + "/" + file).c_str(), RTLD_NOW | RTLD_GLOBAL);
  replay::SessionMaker make = replay::LoadLibunwind(arch.name, error);
  if (make == nullptr) return absl::NotFoundError(error);
  return make;
}

absl::Status CompareFrames(Contest& contest, const absl::StatusOr<std::string>& recording,
                           const std::string& peer) {
  RETURN_IF_ERROR(recording.status());
  ASSIGN_OR_RETURN(const auto held, HeldSamples::Read(*recording, kMostSamples));
  const Task task = held->task();
  ASSIGN_OR_RETURN(const replay::SessionMaker make_session, LoadPeer(peer, *task.arch));
  PeerFiles files;
  ASSIGN_OR_RETURN(const replay::Process process, DescribeProcess(*task.arch, task.user, files));

  // Only the same work can be compared. This pass also warms the caches of both.
  Unwinder warm_engine;
  const auto warm_peer = make_session(process);
  Stack stack;
  std::vector<uint64_t> addresses;
  std::vector<perf::Sample> samples;
  std::vector<replay::Capture> captures;
  double frames = 0;
  for (const std::string& record : held->records()) {
    const auto sample = std::get<perf::Sample>(held->Decode(record).body);
    const std::optional<replay::Capture> capture = CaptureOf(*task.arch, sample);
    if (!capture) continue;
    warm_engine.Unwind(task, sample, stack);
    addresses.clear();
    warm_peer->Unwind(*capture, addresses);
    for (uint64_t& address : addresses) address &= task.arch->code_address_mask;
    if (!std::ranges::equal(stack.frames, addresses, {}, &Frame::address)) continue;
    samples.push_back(sample);
    captures.push_back(*capture);
    frames += static_cast<double>(addresses.size());
  }
  const double agreed =
      static_cast<double>(samples.size()) / static_cast<double>(held->records().size());
  if (agreed < 0.5) return absl::AbortedError("the two disagree on most samples");

  // From memory, both have the next sample fetched, as `script` does.
  const auto in_runs = [&](size_t length, int passes, auto unwind) {
    for (size_t first = 0; first < samples.size(); first += length) {
      const size_t end = std::min(first + length, samples.size());
      for (int pass = 0; pass < passes; ++pass) {
        for (size_t index = first; index < end; ++index) {
          if (length > kRunLength && index + 1 < end) Unwinder::Prefetch(samples[index + 1]);
          unwind(index);
        }
      }
    }
  };
  const auto with_engine = [&](Unwinder& engine, size_t length, int passes) {
    in_runs(length, passes, [&](size_t index) { engine.Unwind(task, samples[index], stack); });
  };
  const auto with_peer = [&](replay::Session& session, size_t length, int passes) {
    in_runs(length, passes, [&](size_t index) {
      addresses.clear();
      session.Unwind(captures[index], addresses);
    });
  };
  ASSIGN_OR_RETURN(
      const auto seconds,
      contest.TakeTurns(
          {OnThisThread([&] { with_engine(*std::make_unique<Unwinder>(), kMostSamples, 1); }),
           OnThisThread([&] { with_engine(warm_engine, kMostSamples, kEnginePasses); }),
           OnThisThread([&] { with_engine(warm_engine, kRunLength, kEnginePasses); }),
           OnThisThread([&] { with_peer(*make_session(process), kMostSamples, 1); }),
           OnThisThread([&] { with_peer(*warm_peer, kMostSamples, 1); }),
           OnThisThread([&] { with_peer(*warm_peer, kRunLength, kPeerPasses); })}));
  const auto report = [&](const std::string& figure, size_t contender, int passes) {
    const double nanoseconds = seconds[contender] * 1e9 / passes / frames;
    contest.Report(figure, nanoseconds);
    return nanoseconds;
  };
  report("engine cold ns", 0, 1);
  report("peer cold ns", 3, 1);
  contest.Report("ratio from memory", report("peer from memory ns", 4, 1) /
                                          report("engine from memory ns", 1, kEnginePasses));
  contest.ReportAtLeast(
      "ratio warm",
      report("peer warm ns", 5, kPeerPasses) / report("engine warm ns", 2, kEnginePasses),
      peer == "libdw" ? 50 : 10);
  contest.Report("agreed %", 100 * agreed);
  contest.Report("frames/sample", frames / static_cast<double>(samples.size()));
  return absl::OkStatus();
}

constexpr int kCaptureRounds = 101;

// Decodes and unwinds a recording of the workload, again and again.
class Decoding {
 public:
  absl::Status Prepare(const Architecture& arch, const CaptureFlags& capture) {
    const auto start = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(const std::string path, RecordWorkload(arch, capture));
    recording_time = std::chrono::steady_clock::now() - start;
    ASSIGN_OR_RETURN(held_, HeldSamples::Read(path));
    for (const std::string& record : held_->records()) {
      Unwind(record);
      bytes += static_cast<double>(record.size());
      frames += static_cast<double>(stack_.frames.size());
      ++samples;
    }
    return absl::OkStatus();
  }

  Contest::Contender AsContender() {
    return OnThisThread([this] {
      for (const std::string& record : held_->records()) Unwind(record);
    });
  }

  std::chrono::duration<double> recording_time{};
  double bytes = 0;
  double frames = 0;
  double samples = 0;

 private:
  void Unwind(const std::string& record) {
    unwinder_.Unwind(held_->task(), std::get<perf::Sample>(held_->Decode(record).body), stack_);
  }

  std::unique_ptr<HeldSamples> held_;
  Unwinder unwinder_;
  Stack stack_;
};

absl::Status MeasureCapture(Contest& contest, const Architecture& arch,
                            const CaptureFlags& capture) {
  Decoding decoding;
  RETURN_IF_ERROR(decoding.Prepare(arch, capture));
  ASSIGN_OR_RETURN(const auto seconds, contest.TakeTurns({decoding.AsContender()}));
  contest.Report("bytes/sample", decoding.bytes / decoding.samples);
  contest.Report("frames/sample", decoding.frames / decoding.samples);
  contest.Report("samples/s", decoding.samples / seconds[0]);
  contest.Report("recording ms", decoding.recording_time.count() * 1e3);
  return absl::OkStatus();
}

absl::Status CompareLrOnly(Contest& contest, const Architecture& arch, const std::string& lr) {
  Decoding plain;
  Decoding with_lr;
  RETURN_IF_ERROR(plain.Prepare(arch, {"fp", "none"}));
  RETURN_IF_ERROR(with_lr.Prepare(arch, {"fp", lr}));
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({plain.AsContender(), with_lr.AsContender()}));
  contest.ReportAtLeast("% of plain fp", 100 * seconds[0] / seconds[1], 80);
  return absl::OkStatus();
}

}  // namespace

void AddFrameContests() {
  const auto host = ElfFile::Open("/proc/self/exe").value()->arch();
  for (const std::string peer : {"libdw", "libunwind"}) {
    AddContest("frame/g++/" + peer, kFrameRounds, [peer](Contest& contest) {
      return CompareFrames(contest, CompilerRecording(), peer);
    });
    for (const Architecture* arch : Architectures()) {
      // libdw gets nowhere in Debian's armv7 and riscv64 C libraries, which have few DWARF tables.
      // Only under QEMU does libunwind read another machine's stacks.
      const bool has_tables = arch->name != "armv7" && arch->name != "riscv64";
      if (peer == "libdw" ? !has_tables : arch != host) continue;
      AddContest("frame/" + std::string(arch->name) + "/" + peer, kFrameRounds,
                 [peer, arch](Contest& contest) {
                   return CompareFrames(contest, RecordWorkload(*arch, {"dwarf", "all"}), peer);
                 });
    }
  }
}

void AddCaptureContests() {
  for (const Architecture* arch : Architectures()) {
    const std::string name(arch->name);
    const std::string prefix = "capture/" + name + "/";
    const auto add = [&](const std::string& label, const CaptureFlags& capture) {
      AddContest(prefix + label, kCaptureRounds, [arch, capture](Contest& contest) {
        return MeasureCapture(contest, *arch, capture);
      });
    };
    const std::string lr = arch->has_lr() ? arch->DwarfRegister(arch->lr).name : "";
    add("fp", {"fp", "none"});
    if (arch->has_lr()) add("fp+lr", {"fp", lr});
    add("fp+all", {"fp", "all"});
    add("dwarf", {"dwarf", "all"});
    // Only there does the workload's compiler keep frame pointers unasked.
    if (arch == &Aarch64()) {
      AddContest("lr-only/" + name, kCaptureRounds,
                 [arch, lr](Contest& contest) { return CompareLrOnly(contest, *arch, lr); });
    }
  }
}

}  // namespace truestack::bench
