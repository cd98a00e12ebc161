#include "unwind/explain/findings.h"

#include <fmt/format.h>

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kFunctionsNamed = 3;

// Empty where there is no file to look at, since an offset would then help nobody.
std::string FunctionAt(const CodeLocation& location, Symbolizer& symbolizer) {
  if (location.kind == CodeLocation::kKernel) return "";
  const Symbolized name = symbolizer.Describe(location);
  if (!name.symbol.empty()) return name.symbol;
  if (location.kind != CodeLocation::kFile || location.module->file() == nullptr) return "";
  return fmt::format("{}+{:#x}", name.module.substr(name.module.rfind('/') + 1), location.position);
}

}  // namespace

void Findings::Add(uint64_t number, const UnwoundSample& sample, const Diagnosis& diagnosis) {
  Group& group = groups_[{diagnosis.cause, diagnosis.module, diagnosis.register_name}];
  Finding& finding = group.finding;
  if (finding.samples++ == 0) {
    finding.cause = diagnosis.cause;
    finding.first_sample = number;
    finding.register_name = diagnosis.register_name;
    group.module = diagnosis.module;
  }
  finding.dump_size = std::max<uint64_t>(finding.dump_size, sample.sample.event->user_stack_size);
  const CodeLocation location = sample.LocationOf(sample.stack.frames[diagnosis.frame]);
  Site& site = group.sites[{location.module, location.position}];
  site = {location, site.samples + 1};
}

std::vector<Finding> Findings::Ranked(const FileFinder& finder, Symbolizer& symbolizer) const {
  std::vector<Finding> findings;
  for (const auto& [key, group] : groups_) {
    Finding& finding = findings.emplace_back(group.finding);
    if (group.module != nullptr) {
      finding.module = group.module->path();
      finding.build_id = HexOf(finder.RecordedBuildId(*group.module));
      finding.refusal = group.module->found().refusal;
    }
    std::map<std::string, uint64_t> by_function;
    for (const auto& [place, site] : group.sites)
      by_function[FunctionAt(site.location, symbolizer)] += site.samples;
    by_function.erase("");
    finding.functions = RankCounts(by_function);
    finding.functions.resize(std::min(finding.functions.size(), kFunctionsNamed));
  }
  std::sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::tie(b.samples, a.first_sample) < std::tie(a.samples, b.first_sample);
  });
  return findings;
}

std::vector<NamedCount> RankCounts(const std::map<std::string, uint64_t>& counts) {
  std::vector<NamedCount> ranked;
  ranked.reserve(counts.size());
  for (const auto& [name, samples] : counts) ranked.push_back({name, samples});
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const NamedCount& a, const NamedCount& b) { return a.samples > b.samples; });
  return ranked;
}

}  // namespace truestack
