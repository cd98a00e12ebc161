// How fast samples are replayed to an unwinder that runs inside the process.
#include <chrono>

#include "bench/speed/contest.h"
#include "bench/speed/inputs.h"
#include "generators/recorder/guest/bundle.h"
#include "golden/check/grade/check.h"
#include "golden/check/peers/unwinder_list.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

double SecondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class TimedPeer final : public Peer {
 public:
  TimedPeer(std::unique_ptr<Peer> peer, double& seconds)
      : peer_(std::move(peer)), seconds_(seconds) {}

  absl::Status Unwind(const perf::Record& /*record*/, const Task& /*task*/,
                      PeerStack& /*stack*/) override {
    return absl::InternalError("no thread was lent");
  }
  absl::Status UnwindLive(const perf::Record& record, const Task& task, const LiveThread& thread,
                          PeerStack& stack) override {
    const auto start = std::chrono::steady_clock::now();
    absl::Status status = peer_->UnwindLive(record, task, thread, stack);
    seconds_ += SecondsSince(start);
    return status;
  }

 private:
  std::unique_ptr<Peer> peer_;
  double& seconds_;
};

// The replay is all that happens between a sample and the library's answer. The whole run also
// emulates the program, which waits meanwhile.
absl::Status MeasureReplay(Contest& contest, const Architecture& arch) {
  ASSIGN_OR_RETURN(const std::vector<Entrant> libgcc, ParseUnwinders("libgcc"));
  double replaying = 0;
  double samples = 0;
  Entrant timed = libgcc.front();
  timed.start_peer = [&](const PeerInput& input) {
    return std::make_unique<TimedPeer>(libgcc.front().start_peer(input), replaying);
  };
  const auto whole_run = [&]() -> absl::StatusOr<double> {
    replaying = 0;
    const auto start = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(
        const CheckResult result,
        CheckProgram({.guest = {.command = {WorkloadOf(arch)}}, .output = GuestOutput::kDiscard},
                     {.unwinders = {timed}}, [](const std::string& /*warning*/) {}));
    samples = static_cast<double>(result.score.samples.graded());
    if (result.guest.failed() || result.score.samples.exact() == 0)
      return absl::UnknownError("the guest or libgcc did not run");
    return SecondsSince(start);
  };
  ASSIGN_OR_RETURN(
      const auto seconds,
      contest.TakeTurns({whole_run, [&]() -> absl::StatusOr<double> { return replaying; }}));
  contest.Report("samples", samples);
  contest.Report("whole run /s", samples / seconds[0]);
  contest.ReportAtLeast("replay /s", samples / seconds[1],
                        &arch == HostArchitecture() ? 20'000 : 2'000);
  return absl::OkStatus();
}

}  // namespace

void AddReplayContests() {
  for (const Architecture* arch : Architectures()) {
    AddContest("replay/" + std::string(arch->name), 3,
               [arch](Contest& contest) { return MeasureReplay(contest, *arch); });
  }
}

}  // namespace truestack::bench
