// Records Debian's aarch64 programs with frame pointers and all registers, and prints what all
// registers and LR alone cost and bring.
#include <fmt/format.h>

#include <algorithm>

#include "bench/debian/programs.h"
#include "bench/size/measure.h"
#include "generators/recorder/record_to_files.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {
namespace {

constexpr uint64_t kPeriod = 1009;  // A prime, so that samples do not keep step with a loop.

void PrintWarning(const std::string& text) { fmt::print(stderr, "warning: {}\n", text); }

absl::StatusOr<SizeReport> Measure(const DebianProgram& program, const std::string& sysroot) {
  ASSIGN_OR_RETURN(const auto directory, TemporaryDirectory::Create());
  const SizeOptions options = {.input = directory->path() + "/perf.data"};
  ASSIGN_OR_RETURN(
      const RecordedFiles recorded,
      RecordToFiles({.guest = GuestOf(program, sysroot),
                     .capture = {.call_graph = "fp", .user_registers = "all", .period = kPeriod},
                     .output = GuestOutput::kDiscard},
                    options.input));
  if (!recorded.run.warnings.empty()) return absl::AbortedError(recorded.run.warnings.front());
  return MeasureSizes(options, PrintWarning);
}

absl::Status PrintRow(const std::string& program, const SizeReport& report) {
  const auto row = [&](std::string_view mask) -> const SizeRow& {
    return *std::ranges::find(report.own_rows(), mask, &SizeRow::mask);
  };
  const uint64_t base = row("none").plain.samples;
  std::vector<std::string> depths;
  std::vector<std::string> exact;
  for (const char* mask : {"none", "lr", "all"}) {
    const std::optional<Accuracy>& accuracy = row(mask).accuracy;
    if (!accuracy) return absl::AbortedError(program + " gave no stacks");
    depths.push_back(fmt::format("{:.2f}", Ratio(accuracy->frames, accuracy->stacks)));
    exact.push_back(fmt::format("{:.1f}%", 100 * Ratio(accuracy->exact, accuracy->stacks)));
  }
  fmt::print("| {} | {} | {:.0f} | {:+.0f}% | {:+.0f}% | {} | {} |\n", program, report.samples,
             Ratio(base, report.samples), 100 * Overhead(row("all").plain.samples, base),
             100 * Overhead(row("lr").plain.samples, base), fmt::join(depths, ", "),
             fmt::join(exact, ", "));
  return absl::OkStatus();
}

absl::Status Run() {
  ASSIGN_OR_RETURN(const std::string sysroot, FetchSysroot(Aarch64()));
  fmt::print(
      "| program | samples | bytes with none | all registers | LR only "
      "| stack length: none, LR, all | exact: none, LR, all |\n"
      "| --- | --- | --- | --- | --- | --- | --- |\n");
  for (const DebianProgram& program : DebianPrograms()) {
    if (program.held_out || program.runtime != Runtime::kC) continue;
    ASSIGN_OR_RETURN(const SizeReport report, Measure(program, sysroot));
    RETURN_IF_ERROR(PrintRow(program.name, report));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace truestack

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken invariant throws.
int main() {
  const absl::Status status = truestack::Run();
  if (!status.ok()) fmt::print(stderr, "arm_comparison: {}\n", std::string(status.message()));
  return status.ok() ? 0 : 2;
}
