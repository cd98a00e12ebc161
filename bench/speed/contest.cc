#include "bench/speed/contest.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <fstream>

#include "bench/speed/inputs.h"
#include "unwind/io/child_process.h"
#include "unwind/io/descriptor.h"
#include "unwind/io/regular_file.h"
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

// Two unwinders differ in where they give up, and in the false frames that they add.
absl::Status Contest::ExpectSameWork(const std::string& what, double ours, double theirs) {
  constexpr double kTolerance = 0.05;
  Report(what + ", % of peer's", 100 * ours / theirs);
  if (ours > 0 && std::abs(ours / theirs - 1) <= kTolerance) return absl::OkStatus();
  return absl::AbortedError(
      fmt::format("the work differs: truestack has {} {}, and its peer {}", ours, what, theirs));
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

absl::StatusOr<double> TimedCommand::Run(const std::string& output) {
  // A child's peak would start from this process's, so GNU time, which is small, stands between.
  const std::string peak = ScratchPath("peak");
  const std::string errors = ScratchPath("errors");
  const Words words = Joined({"time", "--quiet", "--format=%M", "--output=" + peak}, words_);

  const auto start = std::chrono::steady_clock::now();
  constexpr int kReplace = O_WRONLY | O_CREAT | O_TRUNC;
  const Descriptor output_file = Descriptor::Open(output.c_str(), kReplace, 0600);
  if (!output_file) return FileError(output, errno);
  const Descriptor errors_file = Descriptor::Open(errors.c_str(), kReplace, 0600);
  if (!errors_file) return FileError(errors, errno);
  ChildProcess child =
      ChildProcess::Spawn(words, {.output = output_file.get(), .errors = errors_file.get()});
  if (!child) return FileError("GNU time", errno);
  const int status = child.Wait();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  errors_ = ReadWholeFile(errors).value_or("");
  if (status != 0) return absl::AbortedError(words_.front() + " failed: " + errors_);

  double kib = 0;
  std::ifstream(peak) >> kib;
  peak_mib_ = std::max(peak_mib_, kib / 1024);
  return elapsed.count();
}

Contest::Contender TimedCommand::UntilOutput() const {
  return [this]() -> absl::StatusOr<double> {
    Pipe pipe = Pipe::Open();
    const Descriptor errors = Descriptor::Open("/dev/null", O_WRONLY);
    const auto start = std::chrono::steady_clock::now();
    const ChildProcess child =
        ChildProcess::Spawn(words_, {.output = pipe.writer.get(), .errors = errors.get()});
    if (!child) return FileError(words_.front(), errno);
    pipe.writer.Close();
    if (char first = 0; read(pipe.reader.get(), &first, 1) != 1)
      return absl::AbortedError(words_.front() + " printed nothing");
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
}

}  // namespace truestack::bench
