#include "unwind/explain/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "unwind/engine/walk/unwinder.h"
#include "unwind/explain/cause_tally.h"
#include "unwind/explain/sample_steps.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/progress_line.h"

namespace truestack {
namespace {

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
    causes_.Apply(record);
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
    if (!diagnosis) {
      ++result_.complete;
      return causes_.AddComplete(sample, steps_);
    }
    const CauseTally::Added added = causes_.Add(number, sample, steps_, *diagnosis);
    if (!is_chosen) return;
    cause_of_chosen_.Add(number, sample, steps_, *diagnosis);
    cut_of_chosen_ = added.cut;
  }

  Explanation Finish() {
    const FileFinder& finder = tasks_.modules().finder();
    result_.findings = causes_.All(finder, symbolizer_);
    std::ranges::stable_sort(result_.findings, std::greater(), &Finding::samples);
    result_.deepest_complete = causes_.deepest_complete();
    if (result_.sample) result_.sample->number = *options_.sample;
    for (Finding& finding : cause_of_chosen_.All(finder, symbolizer_)) {
      if (cut_of_chosen_) finding.need = causes_.NeedOf(*cut_of_chosen_);
      result_.sample->finding = std::move(finding);
    }
    result_.without_tables = RankCounts(without_tables_);
    return std::move(result_);
  }

 private:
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
  Stack stack_;
  std::vector<WalkStep> steps_;
  CauseTally causes_;
  CauseTally cause_of_chosen_;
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
