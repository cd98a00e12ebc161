#include "golden/report/check_report.h"

#include <fmt/format.h>

#include <filesystem>

#include "absl/strings/str_join.h"
#include "golden/report/blame_text.h"
#include "golden/report/findings_json.h"
#include "golden/report/html.h"
#include "golden/report/junit.h"
#include "golden/report/mismatch.h"
#include "golden/report/scorecard.h"
#include "tools/libraries/status_macros.h"

namespace truestack {
namespace {

std::vector<std::string> NamesInBaseline(const Findings& findings) {
  std::vector<std::string> names;
  names.reserve(findings.unwinders.size());
  for (const UnwinderFindings& one : findings.unwinders) names.push_back(one.result.name);
  return BaselineNames(names);
}

std::string FormatAsBaseline(const Findings& findings) {
  Baseline baseline = {findings.result.score.arch, findings.result.score.capture};
  const std::vector<std::string> names = NamesInBaseline(findings);
  for (size_t i = 0; i < names.size(); ++i) {
    const UnwinderFindings& unwinder = findings.unwinders[i];
    if (unwinder.result.has_score())
      baseline.unwinders[names[i]] = SectionOf(unwinder.blame.functions);
  }
  return FormatBaseline(baseline);
}

bool IsSameFile(const std::string& a, const std::string& b) {
  const auto resolved = [](const std::string& path) {
    std::error_code error;
    const auto result =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    return error ? path : result.string();
  };
  return resolved(a) == resolved(b);
}

}  // namespace

absl::StatusOr<std::unique_ptr<CheckReport>> CheckReport::Start(ReportOptions options,
                                                                std::vector<std::string> subject,
                                                                Warn warn) {
  std::unique_ptr<CheckReport> report(new CheckReport());
  if (options.baseline) {
    ASSIGN_OR_RETURN(report->baseline_, ReadBaseline(*options.baseline));
  }
  report->options_ = std::move(options);
  report->subject_ = std::move(subject);
  report->warn_ = std::move(warn);
  RETURN_IF_ERROR(report->OpenOutputs());
  return report;
}

absl::Status CheckReport::OpenOutputs() {
  std::vector<std::string> taken = {subject_.front(), subject_.front() + ".truth"};
  const auto add = [&](const std::optional<std::string>& path, auto* format) -> absl::Status {
    if (!path) return absl::OkStatus();
    for (const std::string& other : taken) {
      if (IsSameFile(*path, other))
        return absl::InvalidArgumentError(*path + ": this check already reads or writes that file");
    }
    taken.push_back(*path);
    ASSIGN_OR_RETURN(auto file, OutputFile::Create(*path));
    outputs_.emplace_back(std::move(file), format);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(add(options_.write_baseline, &FormatAsBaseline));
  // Only a new baseline may replace the old.
  if (options_.baseline) taken.push_back(*options_.baseline);
  RETURN_IF_ERROR(add(options_.junit, &FormatJunit));
  return add(options_.html, &FormatHtml);
}

Ledger& CheckReport::LedgerOf(size_t unwinder) {
  while (ledgers_.size() <= unwinder) {
    ledgers_.emplace_back(
        LedgerOptions{.scores_functions = baseline_ || options_.write_baseline || options_.junit,
                      .keeps_chains_and_code = options_.html.has_value()});
  }
  return ledgers_[unwinder];
}

void CheckReport::Observe(const GradedSample& sample) {
  LedgerOf(sample.unwinder_index).Add(sample);
  const bool incomplete = sample.verdict == Verdict::kCut || sample.verdict == Verdict::kGap;
  if (!IsFailure(sample.verdict) && !(incomplete && options_.show_incomplete)) return;
  Shown& shown = shown_[sample.unwinder_index];
  if (shown.samples++ < options_.show) shown.text += "\n" + DescribeMismatch(sample);
}

std::string CheckReport::FormatText(const Findings& findings) const {
  std::string text = FormatCheck(findings.result) + FormatBlame(findings, options_.blame_rows);
  for (const auto& [unwinder, shown] : shown_) text += shown.text;
  return text + FormatChanges(findings);
}

absl::Status CheckReport::CompareWithBaseline(Findings& findings) const {
  const std::string& path = *options_.baseline;
  const Score& score = findings.result.score;
  if (baseline_->arch != score.arch) {
    return absl::InvalidArgumentError(
        fmt::format("{}: the baseline is for {}, not {}; keep one for each architecture", path,
                    baseline_->arch, score.arch));
  }
  if (baseline_->capture != score.capture)
    warn_(fmt::format("{}: its capture was {}, not {}", path, baseline_->capture, score.capture));

  const std::vector<std::string> names = NamesInBaseline(findings);
  bool has_compared = false;
  for (size_t i = 0; i < names.size(); ++i) {
    UnwinderFindings& unwinder = findings.unwinders[i];
    const auto section = baseline_->unwinders.find(names[i]);
    const bool is_listed = section != baseline_->unwinders.end();
    if (is_listed && unwinder.result.has_score()) {
      unwinder.changes = Compare(section->second, unwinder.blame.functions);
      has_compared = true;
    } else {
      warn_(fmt::format("{}: {} is not compared, since it is not {}", path, names[i],
                        is_listed ? "installed" : "in the baseline"));
    }
  }
  if (has_compared) return absl::OkStatus();
  return absl::InvalidArgumentError(path + ": the baseline has none of the graded unwinders");
}

absl::Status CheckReport::WriteOutputs(const Findings& findings) {
  for (const auto& [file, format] : outputs_) {
    RETURN_IF_ERROR(file->Append(AsBytes(format(findings))));
    RETURN_IF_ERROR(file->Finish());
  }
  for (const auto& [file, format] : outputs_) RETURN_IF_ERROR(file->Publish());
  return absl::OkStatus();
}

absl::StatusOr<CheckReport::Outcome> CheckReport::Finish(const CheckResult& result) {
  if ((baseline_ || options_.write_baseline) && result.score.samples.graded() == 0)
    return absl::InvalidArgumentError("a baseline needs samples, and none were graded");
  Findings findings = {result, absl::StrJoin(subject_, " "), baseline_.has_value()};
  for (size_t i = 0; i < result.unwinders.size(); ++i) {
    const UnwinderResult& unwinder = result.unwinders[i];
    findings.unwinders.push_back(
        {unwinder, unwinder.has_score() ? std::move(LedgerOf(i)).Finish() : Blame()});
  }
  if (baseline_) RETURN_IF_ERROR(CompareWithBaseline(findings));
  RETURN_IF_ERROR(WriteOutputs(findings));
  const bool accepts_all = options_.write_baseline && !baseline_;
  return Outcome{options_.json ? FormatFindingsAsJson(findings) : FormatText(findings),
                 findings.failed() && !accepts_all};
}

}  // namespace truestack
