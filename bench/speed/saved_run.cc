#include "bench/speed/saved_run.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/text_file.h"

namespace truestack::bench {
namespace {

constexpr char kFormat[] = "truestack-benchmarks";
constexpr int kVersion = 1;

std::string Rounded(double value) {
  return std::abs(value) >= 1000 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

}  // namespace

absl::StatusOr<SavedRun> SavedRun::Read(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  try {
    const auto json = nlohmann::json::parse(text);
    if (json.at("format") != kFormat || json.at("version") != kVersion) {
      return absl::InvalidArgumentError(
          fmt::format("{}: not a saved run of version {}", path, kVersion));
    }
    return SavedRun{json.at("machine"), json.at("benchmarks")};
  } catch (const nlohmann::json::exception& error) {
    return absl::InvalidArgumentError(fmt::format("{}: not a saved run: {}", path, error.what()));
  }
}

absl::Status SavedRun::Write(const std::string& path) const {
  nlohmann::ordered_json json = {{"format", kFormat}, {"version", kVersion}, {"machine", machine}};
  json["benchmarks"] = nlohmann::ordered_json::object();
  for (const auto& [name, figures] : benchmarks) {
    for (const auto& [figure, value] : figures)
      json["benchmarks"][name][figure] = std::stod(Rounded(value));
  }
  return WriteWholeFile(path, json.dump(1) + "\n", Readers::kAnyone);
}

std::string SavedRun::Compare(const std::string& benchmark, const Figures& now) const {
  const auto saved = benchmarks.find(benchmark);
  std::string lines;
  for (const auto& [figure, value] : now) {
    lines += fmt::format("  {:<24}{:>10}", figure, Rounded(value));
    if (saved != benchmarks.end() && saved->second.contains(figure)) {
      const double before = saved->second.at(figure);
      lines += fmt::format("{:>10}", Rounded(before));
      if (before != 0) lines += fmt::format("{:>+7}%", std::lround(100 * (value / before - 1)));
    }
    lines += '\n';
  }
  return lines;
}

}  // namespace truestack::bench
