// What each capture costs to record, to store and to decode, and how many stacks it gives exactly.
#include <chrono>

#include "bench/speed/contest.h"
#include "bench/speed/inputs.h"
#include "golden/check/grade/check.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

constexpr int kCaptureRounds = 101;

// Decodes and unwinds a recording of the workload, again and again.
class Decoding {
 public:
  absl::Status Prepare(const Architecture& arch, const CaptureFlags& capture) {
    const auto start = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(path, RecordWorkload(arch, capture));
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

  std::string path;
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
  ASSIGN_OR_RETURN(const CheckResult check,
                   CheckRecording(decoding.path, {}, [](const std::string& /*warning*/) {}));
  const auto percent = [&](uint64_t count) {
    return 100 * static_cast<double>(count) / static_cast<double>(check.score.samples.graded());
  };
  contest.Report("exact %", percent(check.score.samples.exact()));
  contest.Report("right caller %", percent(check.score.right_callers));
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
    for (const std::string dump : {"dwarf,512", "dwarf,2048", "dwarf,4096"})
      add(dump, {dump, "all"});
    add("dwarf", {"dwarf", "all"});
    // Only there does the workload's compiler keep frame pointers unasked.
    if (arch == &Aarch64()) {
      AddContest("lr-only/" + name, kCaptureRounds,
                 [arch, lr](Contest& contest) { return CompareLrOnly(contest, *arch, lr); });
    }
  }
}

}  // namespace truestack::bench
