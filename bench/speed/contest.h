// What every benchmark here shares: contenders that take turns, and figures with targets.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/io/child_process.h"

namespace truestack::bench {

inline constexpr std::string_view kMissed = "MISSED";

class Contest {
 public:
  // Does its work once, and returns the seconds that it took.
  using Contender = std::function<absl::StatusOr<double>()>;

  explicit Contest(benchmark::State& state) : state_(state) {}

  // Runs each once per round, so that a busy machine slows all alike. Returns their medians.
  absl::StatusOr<std::vector<double>> TakeTurns(const std::vector<Contender>& contenders);

  void Report(const std::string& figure, double value) { state_.counters[figure] = value; }
  void ReportAtLeast(const std::string& figure, double value, double target);
  void ReportAtMost(const std::string& figure, double value, double target);
  // Reports ours as a percentage of theirs. Fails unless they are so close that times compare.
  absl::Status ExpectSameWork(const std::string& what, double ours, double theirs);

 private:
  void Judge(const std::string& demand, bool is_met);

  benchmark::State& state_;
  std::string label_;
};

// An error is shown in place of the figures.
void AddContest(const std::string& name, int rounds, std::function<absl::Status(Contest&)> run);

// A contender that runs in this thread, timed by the CPU time that it uses.
Contest::Contender OnThisThread(std::function<void()> work);

using Words = std::vector<std::string>;

inline constexpr char kTruestack[] = "./truestack";

// A whole process as a contender.
class TimedCommand {
 public:
  explicit TimedCommand(Words words) : words_(std::move(words)) {}

  // Wall-clock seconds. A command that fails is an error.
  absl::StatusOr<double> Run(const std::string& output = "/dev/null");
  Contest::Contender AsContender(const std::string& output = "/dev/null") {
    return [this, output] { return Run(output); };
  }
  // The seconds until its first output, when it is ended.
  Contest::Contender UntilOutput() const;

  double peak_mib() const { return peak_mib_; }          // Resident, over all runs.
  const std::string& errors() const { return errors_; }  // Of the last run.

 private:
  Words words_;
  double peak_mib_ = 0;
  std::string errors_;
};

// The files of benchmarks define these.
void AddCaptureContests();
void AddFrameContests();
void AddScriptContests();
// `earlier` is another build of truestack, or is empty.
void AddCheckContests(const std::string& earlier);
void AddReplayContests();
void AddAuditContests();
void AddScalingContests();

}  // namespace truestack::bench
