#include "golden/grade/grader.h"

#include "generators/kernel_model/capture.h"

namespace truestack {
namespace {

// A recording with more samples has a period, and so no weights to wait for.
constexpr size_t kMaxSites = 1 << 25;

bool HasRightCaller(const TrueStack& truth, const Stack& stack) {
  if (truth.frames.size() < 2 || stack.frames.size() < 2)
    return truth.frames.size() == stack.frames.size();
  return Matches(stack.frames[1], truth.frames[1]);
}

}  // namespace

Grader::Grader(const perf::Header& header, GraderOptions options, Warn warn)
    : header_(header),
      tasks_(header, std::move(options.search), std::move(warn)),
      unwinder_(std::move(options.engine)),
      observe_(std::move(options.observe)) {}

void Grader::Add(const perf::Record& record, const TrueStack* truth) {
  tasks_.Apply(record);
  if (truth == nullptr) return;
  const Task task = tasks_.Find(record);
  const auto& sample = std::get<perf::Sample>(record.body);
  unwinder_.Unwind(task, sample, stack_);

  const Verdict verdict = Grade(*truth, stack_);
  if (samples_ == 0 && task.arch != nullptr) score_.arch = task.arch->name;
  score_.samples.Add(verdict);
  score_.exact_and_complete += verdict == Verdict::kExact && stack_.complete() ? 1 : 0;
  score_.right_callers += truth->sure && HasRightCaller(*truth, stack_) ? 1 : 0;
  const Mapping* mapping = task.user.Find(truth->frames.front().address);
  by_module_[mapping == nullptr ? nullptr : mapping->module].Add(verdict);
  if (verdicts_.size() < kMaxSites) verdicts_.push_back(verdict);
  if (observe_) observe_({samples_, task, sample, *truth, stack_, verdict});
  ++samples_;
}

Score Grader::Finish(const ExecutionCounts& counts) const {
  Score score = score_;
  if (const Architecture* kernel = ArchitectureOfUname(header_.arch)) {
    if (score.arch.empty()) score.arch = kernel->name;
    score.capture = CaptureName(header_.events.front(), *kernel);
  }
  score.instructions = counts.instructions;
  score.by_site = !counts.runs_per_sample.empty();
  if (!score.by_site) score.weighted = score.samples;
  for (size_t i = 0; i < verdicts_.size() && i < counts.runs_per_sample.size(); ++i) {
    score.weighted.Add(verdicts_[i], counts.runs_per_sample[i]);
  }
  return score;
}

std::map<std::string, Tally> Grader::TalliesByModule() const {
  std::map<std::string, Tally> tallies;
  for (const auto& [module, tally] : by_module_)
    tallies[module == nullptr ? "[unknown]" : module->path()].Add(tally);
  return tallies;
}

}  // namespace truestack
