// Runs the benchmarks, and prints each figure beside that of a saved run.
#include <fmt/format.h>

#include <filesystem>
#include <span>

#include "bench/speed/contest.h"
#include "bench/speed/saved_run.h"

namespace truestack::bench {
namespace {

constexpr char kUsage[] =
    "usage: speed [--compare=FILE] [--save=FILE] [--benchmark_filter=REGEX]\n"
    "  --compare=FILE  The run to compare with (default: bench/speed/saved_run.json)\n"
    "  --save=FILE     Save this run\n"
    "Exits with 1 if a target is missed, or a benchmark cannot run.\n";

class Table final : public benchmark::BenchmarkReporter {
 public:
  explicit Table(SavedRun saved) : saved_(std::move(saved)) {}

  const SavedRun& run() const { return run_; }
  bool has_failure() const { return has_failure_; }

  bool ReportContext(const Context& context) override {
    run_.machine = fmt::format("{} CPUs at {:.0f} MHz", context.cpu_info.num_cpus,
                               context.cpu_info.cycles_per_second / 1e6);
    fmt::print("now: {}; saved: {}\n{:>36}{:>10}{:>8}\n", run_.machine, saved_.machine, "now",
               "saved", "change");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const std::string& name = run.run_name.function_name;
      has_failure_ |= run.error_occurred || run.report_label.find(kMissed) != std::string::npos;
      if (run.error_occurred) {
        fmt::print("{}  could not run: {}\n", name, run.error_message);
        continue;
      }
      const Figures& figures = run_.benchmarks[name] = {run.counters.begin(), run.counters.end()};
      fmt::print("{}{}{}\n{}", name, run.report_label.empty() ? "" : "  ", run.report_label,
                 saved_.Compare(name, figures));
    }
    std::fflush(stdout);
  }

 private:
  SavedRun saved_;
  SavedRun run_;
  bool has_failure_ = false;
};

// `bazel run` starts a program among its runfiles, and says where the user was.
std::string AsTyped(std::string_view path) {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  return std::filesystem::path(directory == nullptr ? "" : directory) / path;
}

int Fail(const absl::Status& status) {
  fmt::print(stderr, "{}\n", std::string(status.message()));
  return 2;
}

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, [] { std::fputs(kUsage, stdout); });
  std::string compare = "bench/speed/saved_run.json";
  std::string save;
  for (const std::string_view flag : std::span(argv, argc).subspan(1)) {
    if (!flag.starts_with("--compare=") && !flag.starts_with("--save="))
      return Fail(absl::InvalidArgumentError(fmt::format("no flag {}\n{}", flag, kUsage)));
    (flag.starts_with("--save=") ? save : compare) = AsTyped(flag.substr(flag.find('=') + 1));
  }
  // Or truestack would look for the benchmarks' programs there.
  unsetenv("BUILD_WORKING_DIRECTORY");
  absl::StatusOr<SavedRun> saved = SavedRun::Read(compare);
  if (!saved.ok()) return Fail(saved.status());

  AddScriptContests();
  AddFrameContests();
  AddCaptureContests();
  AddScalingContests();
  AddCheckContests();
  AddReplayContests();
  AddAuditContests();
  Table table(*std::move(saved));
  if (benchmark::RunSpecifiedBenchmarks(&table) == 0) return 2;
  if (const absl::Status status = save.empty() ? absl::OkStatus() : table.run().Write(save);
      !status.ok())
    return Fail(status);
  return table.has_failure() ? 1 : 0;
}

}  // namespace
}  // namespace truestack::bench

int main(int argc, char** argv) { return truestack::bench::Main(argc, argv); }
