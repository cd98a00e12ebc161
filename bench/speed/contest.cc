#include "bench/speed/contest.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "unwind/io/status_macros.h"

namespace truestack::bench {

absl::StatusOr<std::vector<double>> Contest::TakeTurns(const std::vector<Contender>& contenders) {
  std::vector<std::vector<double>> times(contenders.size());
  while (state_.KeepRunning()) {
    for (size_t index = 0; index < contenders.size(); ++index) {
      ASSIGN_OR_RETURN(const double seconds, contenders[index]());
      times[index].push_back(seconds);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& seconds : times) {
    std::ranges::sort(seconds);
    medians.push_back(seconds[seconds.size() / 2]);
  }
  return medians;
}

void Contest::ReportAtLeast(const std::string& figure, double value, double target) {
  Report(figure, value);
  Judge(fmt::format("{} >= {:.4g}", figure, target), value >= target);
}

void Contest::ReportAtMost(const std::string& figure, double value, double target) {
  Report(figure, value);
  Judge(fmt::format("{} <= {:.4g}", figure, target), value <= target);
}

void Contest::Judge(const std::string& demand, bool is_met) {
  label_ += fmt::format("{}{}: {}", label_.empty() ? "" : "; ", demand, is_met ? "met" : kMissed);
  state_.SetLabel(label_);
}

void AddContest(const std::string& name, int rounds, std::function<absl::Status(Contest&)> run) {
  const auto body = [run = std::move(run)](benchmark::State& state) {
    Contest contest(state);
    if (const absl::Status status = run(contest); !status.ok())
      state.SkipWithError(std::string(status.message()).c_str());
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns it.
  benchmark::RegisterBenchmark(name.c_str(), body)->Iterations(rounds);
}

Contest::Contender OnThisThread(std::function<void()> work) {
  return [work = std::move(work)] {
    const auto now = [] {
      timespec time = {};
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
      return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
    };
    const double start = now();
    work();
    return now() - start;
  };
}

}  // namespace truestack::bench
