// Runs the benchmarks, and prints each figure beside that of a saved run.
#include <fmt/format.h>

#include <map>
#include <span>

#include "bench/speed/capture_chart.h"
#include "bench/speed/contest.h"
#include "bench/speed/real_recordings.h"
#include "bench/speed/saved_run.h"
#include "bench/typed_path.h"
#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

constexpr char kUsage[] =
    "usage: speed [--benchmark_filter=REGEX] [--FLAG=FILE]...\n"
    "  --compare=FILE  The run to compare with (default: bench/speed/saved_run.json)\n"
    "  --save=FILE     Save this run\n"
    "  --chart=FILE    Draw the captures' bytes against their exact stacks, as SVG\n"
    "  --earlier=FILE  Another build of truestack, to compare `check -c 1` with\n"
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

int Fail(const absl::Status& status) {
  fmt::print(stderr, "{}\n", std::string(status.message()));
  return 2;
}

absl::Status Keep(const SavedRun& run, const std::string& path, const std::string& chart_path) {
  if (!path.empty()) RETURN_IF_ERROR(run.Write(path));
  if (chart_path.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string chart, CaptureChart(run));
  return WriteWholeFile(chart_path, chart, Readers::kAnyone);
}

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, [] { std::fputs(kUsage, stdout); });
  std::map<std::string_view, std::string> files = {{"--compare", "bench/speed/saved_run.json"},
                                                   {"--save", ""},
                                                   {"--chart", ""},
                                                   {"--earlier", ""}};
  for (const std::string_view flag : std::span(argv, argc).subspan(1)) {
    const auto known = files.find(flag.substr(0, flag.find('=')));
    if (known == files.end() || flag.size() <= known->first.size() + 1)
      return Fail(absl::InvalidArgumentError(fmt::format("no flag {}\n{}", flag, kUsage)));
    known->second = AsTyped(flag.substr(known->first.size() + 1));
  }
  if (const char* kept = std::getenv(kKeptRecordings))
    setenv(kKeptRecordings, AsTyped(kept).c_str(), 1);
  // Or truestack would look for the benchmarks' programs there.
  unsetenv("BUILD_WORKING_DIRECTORY");
  absl::StatusOr<SavedRun> saved = SavedRun::Read(files["--compare"]);
  if (!saved.ok()) return Fail(saved.status());

  AddScriptContests();
  AddFrameContests();
  AddCaptureContests();
  AddScalingContests();
  AddCheckContests(files["--earlier"]);
  AddReplayContests();
  AddAuditContests();
  Table table(*std::move(saved));
  if (benchmark::RunSpecifiedBenchmarks(&table) == 0) return 2;
  if (const absl::Status status = Keep(table.run(), files["--save"], files["--chart"]);
      !status.ok())
    return Fail(status);
  return table.has_failure() ? 1 : 0;
}

}  // namespace
}  // namespace truestack::bench

int main(int argc, char** argv) { return truestack::bench::Main(argc, argv); }
