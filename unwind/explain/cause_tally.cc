#include "unwind/explain/cause_tally.h"

#include <fmt/format.h>

#include <algorithm>

#include "unwind/output/escape.h"

namespace truestack {
namespace {

constexpr size_t kFunctionsNamed = 3;

// Empty where there is no file to look at, since an offset would then help nobody.
std::string FunctionAt(const CodeLocation& location, Symbolizer& symbolizer) {
  if (location.kind == CodeLocation::kKernel) return "";
  const Symbolized name = symbolizer.Describe(location);
  if (!name.symbol.empty()) return name.symbol;
  if (location.kind != CodeLocation::kFile || location.module->file() == nullptr) return "";
  return fmt::format("{}+{:#x}", BaseName(name.module), location.position);
}

}  // namespace

std::vector<NamedCount> RankCounts(const std::map<std::string, uint64_t>& counts) {
  std::vector<NamedCount> ranked;
  ranked.reserve(counts.size());
  for (const auto& [name, samples] : counts) ranked.push_back({name, samples});
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const NamedCount& a, const NamedCount& b) { return a.samples > b.samples; });
  return ranked;
}

void CauseTally::AddComplete(const UnwoundSample& sample, std::span<const WalkStep> steps) {
  if (steps.empty() || sample.sample.stack.empty()) return;
  const int sp = sample.task.arch->sp;
  const Registers& innermost = steps.front().registers;
  const Registers& outermost = steps.back().registers;
  if (!innermost.Has(sp) || !outermost.Has(sp)) return;
  // The outermost frame's callee may save its registers above that frame's SP.
  const uint64_t top = outermost[sp] + sample.task.arch->linkage_area;
  dumps_.AddComplete(sample.record, top);
  if (const uint64_t depth = top - innermost[sp]; depth <= kLargestDump)
    deepest_complete_ = std::max(deepest_complete_, depth);
}

CauseTally::Added CauseTally::Add(uint64_t number, const UnwoundSample& sample,
                                  std::span<const WalkStep> steps, const Diagnosis& diagnosis) {
  const auto [entry, is_new] = indexes_.try_emplace(
      {diagnosis.cause, diagnosis.module, diagnosis.register_name}, groups_.size());
  if (is_new) {
    groups_.push_back({{.cause = diagnosis.cause,
                        .first_sample = number,
                        .register_name = diagnosis.register_name},
                       diagnosis.module});
  }
  Group& group = groups_[entry->second];
  Finding& finding = group.finding;
  ++finding.samples;
  finding.dump_size = std::max<uint64_t>(finding.dump_size, sample.sample.event->user_stack_size);
  const CodeLocation location = sample.LocationOf(sample.stack.frames[diagnosis.frame]);
  Site& site = group.sites[{location.module, location.position}];
  site = {location, site.samples + 1};
  if (diagnosis.cause != Cause::kShortDump) return {entry->second};
  const uint64_t sp = steps.front().registers[sample.task.arch->sp];
  return {entry->second, dumps_.AddCut(sample.record, sp, diagnosis.wanted_end)};
}

std::vector<Finding> CauseTally::All(const FileFinder& finder, Symbolizer& symbolizer) const {
  std::vector<Finding> findings;
  for (const Group& group : groups_) {
    Finding& finding = findings.emplace_back(group.finding);
    if (group.module != nullptr) {
      finding.module = group.module->path();
      finding.build_id = HexOf(finder.RecordedBuildId(*group.module));
      finding.refusal = group.module->found().refusal;
    }
    if (finding.cause == Cause::kShortDump) finding.need = dumps_.OfAll();
    std::map<std::string, uint64_t> by_function;
    for (const auto& [place, site] : group.sites)
      by_function[FunctionAt(site.location, symbolizer)] += site.samples;
    by_function.erase("");
    finding.functions = RankCounts(by_function);
    finding.functions.resize(std::min(finding.functions.size(), kFunctionsNamed));
  }
  return findings;
}

}  // namespace truestack
