#include "unwind/explain/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "unwind/engine/walk/unwinder.h"
#include "unwind/explain/sample_steps.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/progress_line.h"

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

// Largest first, and then by name.
std::vector<NamedCount> RankCounts(const std::map<std::string, uint64_t>& counts) {
  std::vector<NamedCount> ranked;
  ranked.reserve(counts.size());
  for (const auto& [name, samples] : counts) ranked.push_back({name, samples});
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const NamedCount& a, const NamedCount& b) { return a.samples > b.samples; });
  return ranked;
}

// Groups diagnoses by cause and module, and ranks the groups.
class Findings {
 public:
  void Add(uint64_t number, const UnwoundSample& sample, const Diagnosis& diagnosis);

  // Largest first. Leaves `need` to the caller.
  std::vector<Finding> Ranked(const FileFinder& finder, Symbolizer& symbolizer) const;

 private:
  struct Site {
    CodeLocation location;
    uint64_t samples = 0;
  };

  struct Group {
    Finding finding;
    const Module* module;
    std::map<std::pair<const Module*, uint64_t>, Site> sites;
  };

  std::map<std::tuple<Cause, const Module*, std::string>, Group> groups_;
};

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

class Survey {
 public:
  Survey(const ExplainOptions& options, SampleChooser& chooser, const perf::Header& header,
         const Warn& warn)
      : options_(options),
        chooser_(chooser),
        // The findings themselves tell which files are missing.
        tasks_(
            header, options.search, options.search.verbose ? warn : [](const std::string&) {}),
        unwinder_({.methods = options.methods}),
        symbolizer_({options.kernel, {.inlined = false, .lines = false}}, header, options.search,
                    tasks_, warn) {}

  absl::Status Apply(const perf::Record& record) {
    dumps_.Apply(record);
    return tasks_.Apply(record);
  }

  void Add(const perf::Record& record) {
    const auto* capture = std::get_if<perf::Sample>(&record.body);
    if (capture == nullptr) return chooser_.NoteOther(record);
    const Task task = tasks_.Find(record);
    if (chooser_.Choose(record, task.name) == nullptr) return;
    ++result_.samples;
    const uint64_t number = chooser_.seen() - 1;
    unwinder_.Unwind(task, *capture, stack_, &steps_);
    const UnwoundSample sample = {record, *capture, task, stack_};
    const bool is_chosen = number == options_.sample;
    if (is_chosen) result_.sample = ExplainSteps(sample, steps_, symbolizer_, sources_);
    NoteAbsentTables();

    const std::optional<Diagnosis> diagnosis = Diagnose(sample, steps_);
    if (!diagnosis) return NoteComplete(sample);
    findings_.Add(number, sample, *diagnosis);
    if (is_chosen) finding_of_chosen_.Add(number, sample, *diagnosis);
    if (diagnosis->cause != Cause::kShortDump) return;
    const CutStack cut =
        dumps_.AddCut(record, steps_.front().registers[task.arch->sp], diagnosis->wanted_end);
    if (is_chosen) cut_of_chosen_ = cut;
  }

  Explanation Finish() {
    const FileFinder& finder = tasks_.modules().finder();
    result_.findings = findings_.Ranked(finder, symbolizer_);
    for (Finding& finding : result_.findings) {
      if (finding.cause == Cause::kShortDump) finding.need = dumps_.OfAll();
    }
    if (result_.sample) result_.sample->number = *options_.sample;
    for (Finding& finding : finding_of_chosen_.Ranked(finder, symbolizer_)) {
      if (cut_of_chosen_) finding.need = dumps_.Of(*cut_of_chosen_);
      result_.sample->finding = std::move(finding);
    }
    result_.without_tables = RankCounts(without_tables_);
    return std::move(result_);
  }

 private:
  void NoteComplete(const UnwoundSample& sample) {
    ++result_.complete;
    if (steps_.empty() || sample.sample.stack.empty()) return;
    const int sp = sample.task.arch->sp;
    const Registers& innermost = steps_.front().registers;
    const Registers& outermost = steps_.back().registers;
    if (!innermost.Has(sp) || !outermost.Has(sp)) return;
    // The outermost frame's callee may save its registers above that frame's SP.
    const uint64_t top = outermost[sp] + sample.task.arch->linkage_area;
    dumps_.AddComplete(sample.record, top);
    if (const uint64_t depth = top - innermost[sp]; depth <= kLargestDump)
      result_.deepest_complete = std::max(result_.deepest_complete, depth);
  }

  // The vDSO is left out, as no user builds it.
  void NoteAbsentTables() {
    std::vector<const Module*> noted;
    for (const WalkStep& step : steps_) {
      const Frame& frame = stack_.frames[step.frame];
      if (step.rule == nullptr || step.rule->stop || step.rule->method != Method::kCode ||
          frame.module->path() == kVdsoPath ||
          std::count(noted.begin(), noted.end(), frame.module) > 0 ||
          !sources_.TableAt(frame).empty()) {
        continue;
      }
      noted.push_back(frame.module);
      ++without_tables_[frame.module->path()];
    }
  }

  const ExplainOptions& options_;
  SampleChooser& chooser_;
  TaskTable tasks_;
  Unwinder unwinder_;
  Symbolizer symbolizer_;
  RuleSources sources_;
  DumpEstimator dumps_;
  Stack stack_;
  std::vector<WalkStep> steps_;
  Findings findings_;
  Findings finding_of_chosen_;
  std::optional<CutStack> cut_of_chosen_;
  std::map<std::string, uint64_t> without_tables_;
  Explanation result_;
};

}  // namespace

absl::StatusOr<Explanation> Explain(const ExplainOptions& options, const Warn& warn) {
  ProgressLine progress(options.progress);
  const Warn tidy_warn = progress.Around(warn);
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(options.input, tidy_warn));
  ASSIGN_OR_RETURN(SampleFilter filter, options.filter.For(options.input, reader->header()));
  SampleChooser chooser(std::move(filter), *reader);
  Survey survey(options, chooser, reader->header(), tidy_warn);
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) {
    progress.Update(*reader);
    const auto* sample = std::get_if<perf::Sample>(&record.body);
    if (sample != nullptr && sample->converted != 0) {
      return absl::InvalidArgumentError(
          options.input + ": a converted recording has no captures to explain; give the original");
    }
    RETURN_IF_ERROR(survey.Apply(record));
    survey.Add(record);
    return absl::OkStatus();
  }));
  Explanation explanation = survey.Finish();
  if (options.sample && !explanation.sample) {
    if (*options.sample >= chooser.seen()) return NoSuchSample(*options.sample, chooser.seen());
    return absl::InvalidArgumentError(
        fmt::format("--sample {}: it does not match {}", *options.sample, options.filter.flags()));
  }
  chooser.WarnIfNone(tidy_warn);
  return explanation;
}

}  // namespace truestack
