#include "golden/check/report/check_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "generators/truth/truth_file.h"
#include "golden/check/blame/mismatch.h"
#include "golden/check/report/formats.h"
#include "golden/check/report/text.h"
#include "unwind/io/input_files.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/escape.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack {
namespace {

std::vector<std::string> NamesInBaseline(std::span<const UnwinderFindings> unwinders) {
  std::vector<std::string> names;
  names.reserve(unwinders.size());
  for (const UnwinderFindings& one : unwinders) names.push_back(one.result.name);
  return BaselineNames(names);
}

std::string FormatAsBaseline(const Findings& findings) {
  std::vector<Baseline> baselines;
  for (const CheckResult* part : findings.result.Architectures()) {
    const auto unwinders = findings.UnwindersOf(baselines.size());
    Baseline& baseline = baselines.emplace_back(Baseline{part->score.arch, part->score.capture});
    const std::vector<std::string> names = NamesInBaseline(unwinders);
    for (size_t i = 0; i < names.size(); ++i) {
      if (unwinders[i].result.has_score())
        baseline.unwinders[names[i]] = SectionOf(unwinders[i].blame.functions);
    }
  }
  return FormatBaseline(std::move(baselines));
}

// Unwinders are numbered on through the architectures.
const RefutedSamples& RefutedFor(size_t unwinder, const CheckResult& result) {
  return result.Architectures()[unwinder / result.unwinders.size()]->refuted;
}

// `unpacked` gets the files of a reproducer.
absl::StatusOr<CheckResult> CheckInput(const std::string& input, GraderOptions options,
                                       std::unique_ptr<TemporaryDirectory>& unpacked,
                                       const Warn& warn) {
  std::string path = input;
  ASSIGN_OR_RETURN(unpacked, UnpackIfReproducer(path, options.search, nullptr, warn));
  if (unpacked != nullptr && !HoldsTruth(*unpacked))
    return absl::NotFoundError(input + ": the reproducer holds no truth to grade against");
  const auto is_peer = [](const Entrant& entrant) { return entrant.start_peer != nullptr; };
  if (IsBlanked(path) && std::ranges::any_of(options.unwinders, is_peer)) {
    warn(input +
         ": its data words are blanked, so a peer that takes one for an address may "
         "go wrong in another way than on the recording; `repro --whole-dump` keeps them");
  }
  return CheckRecording(path, options, warn);
}

}  // namespace

absl::StatusOr<std::unique_ptr<CheckReport>> CheckReport::Start(ReportOptions options,
                                                                std::vector<std::string> subject,
                                                                Warn warn) {
  if (const double share = options.max_ungraded.value_or(0); !(share >= 0 && share <= 100))
    return absl::InvalidArgumentError("--max-ungraded: expected a percentage, from 0 to 100");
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
  // Only a new baseline may replace the old.
  if (std::error_code absent;
      options_.baseline && options_.write_baseline &&
      std::filesystem::equivalent(*options_.baseline, *options_.write_baseline, absent)) {
    ForgetInput(*options_.baseline);
  }
  NoteInputsOf(subject_);
  NoteInputsOf({TruthPathOf(subject_.front())});
  for (const auto& [path, format] : {std::pair(options_.write_baseline, &FormatAsBaseline),
                                     {options_.junit, &FormatJunit},
                                     {options_.html, &FormatHtml}}) {
    if (!path) continue;
    ASSIGN_OR_RETURN(auto file, OutputFile::Create(*path, Readers::kAnyone));
    for (const Output& other : outputs_) {
      if (file->destination().IsSameFileAs(other.file->destination()))
        return absl::InvalidArgumentError(*path + ": this check already writes that file");
    }
    outputs_.push_back({std::move(file), format});
  }
  return absl::OkStatus();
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
  if (baseline_ && baseline_->ends_at_exec) {
    has_uncompared_samples_ |= !sample.process.is_before_any_exec;
    if (sample.process.is_before_any_exec) {
      ledgers_before_exec_
          .try_emplace(sample.unwinder_index, LedgerOptions{.scores_functions = true})
          .first->second.Add(sample);
    }
  }
  const bool incomplete = sample.verdict == Verdict::kCut || sample.verdict == Verdict::kGap;
  if (!IsFailure(sample.verdict) && !(incomplete && options_.show_incomplete)) return;
  // Some are kept in reserve, since the first may be refuted.
  constexpr uint64_t kReserve = 64;
  std::vector<Shown>& shown = shown_[sample.unwinder_index];
  if (options_.show > 0 && shown.size() - std::min(shown.size(), kReserve) < options_.show)
    shown.push_back({sample.number, DescribeMismatch(sample)});
}

std::string CheckReport::Format(const Findings& findings) const {
  if (options_.json) return FormatJson(findings);
  std::string mismatches;
  for (const auto& [unwinder, shown] : shown_) {
    const RefutedSamples& refuted = RefutedFor(unwinder, findings.result);
    for (uint64_t count = 0; const auto& [sample, text] : shown) {
      if (!IsRefuted(refuted, sample) && count++ < options_.show) mismatches += "\n" + text;
    }
  }
  return FormatText(findings, options_.blame_rows, mismatches);
}

bool CheckReport::Compare(const Baseline& baseline, std::span<UnwinderFindings> unwinders,
                          size_t first, Findings& findings) {
  const std::string& path = *options_.baseline;
  const std::string& capture = unwinders.front().result.score.capture;
  if (baseline.capture != capture)
    warn_(fmt::format("{}: its capture was {}, not {}", path, baseline.capture, capture));

  const std::vector<std::string> names = NamesInBaseline(unwinders);
  bool has_compared = false;
  std::set<std::string> not_run;
  for (size_t i = 0; i < names.size(); ++i) {
    UnwinderFindings& unwinder = unwinders[i];
    const auto section = baseline.unwinders.find(names[i]);
    if (section == baseline.unwinders.end()) {
      warn_(fmt::format("{}: {} is not compared, since it is not in the baseline", path, names[i]));
      continue;
    }
    has_compared = true;
    if (!unwinder.result.has_score()) continue;
    const FunctionScores functions = baseline_->ends_at_exec
                                         ? std::move(ledgers_before_exec_[first + i])
                                               .Finish(RefutedFor(first, findings.result))
                                               .functions
                                         : unwinder.blame.functions;
    unwinder.changes = truestack::Compare(section->second, functions);
    not_run.merge(ModulesNotRun(section->second, functions));
  }
  for (const std::string& module : not_run) {
    findings.problems.push_back(
        {Problem::kModuleNotRun, module + " is in the baseline, but none of its code was sampled"});
  }
  return has_compared;
}

absl::Status CheckReport::CompareWithBaseline(Findings& findings) {
  const std::string& path = *options_.baseline;
  std::map<std::string, const Baseline*> unmatched;
  for (const Baseline& baseline : baseline_->architectures) unmatched[baseline.arch] = &baseline;
  std::vector<std::string> uncompared;
  const size_t count = findings.result.unwinders.size();
  for (size_t first = 0; first < findings.unwinders.size(); first += count) {
    const auto unwinders = std::span(findings.unwinders).subspan(first, count);
    const std::string& arch = unwinders.front().result.score.arch;
    if (const auto entry = unmatched.extract(arch); !entry.empty()) {
      if (!Compare(*entry.mapped(), unwinders, first, findings))
        return absl::InvalidArgumentError(path + ": the baseline has none of the graded unwinders");
      continue;
    }
    uncompared.push_back(arch);
    for (UnwinderFindings& unwinder : unwinders) unwinder.is_excused = baseline_->ends_at_exec;
  }
  if (unmatched.size() == baseline_->architectures.size()) {
    return absl::InvalidArgumentError(
        fmt::format("{}: the baseline is for {}, not {}; keep one for each architecture", path,
                    unmatched.begin()->first, uncompared.front()));
  }
  for (const auto& [arch, baseline] : unmatched) {
    findings.problems.push_back(
        {Problem::kModuleNotRun, arch + " is in the baseline, but no program for it was sampled"});
  }
  for (const std::string& arch : uncompared)
    warn_(fmt::format("{}: {} is not compared, since it is not in the baseline", path, arch));
  if (has_uncompared_samples_) {
    warn_(path +
          ": a baseline of version 1 covers nothing that runs after exec, so that is not "
          "compared; write it again to cover every program");
  }
  return absl::OkStatus();
}

// A whole run that is only worse may still make a new file, for someone to review.
bool CheckReport::MayWriteBaseline(const Findings& findings, const Destination& destination) const {
  if (!findings.failed()) return true;
  std::error_code absent;
  if (findings.problems.empty() && (destination.kind != Destination::kFile ||
                                    !std::filesystem::exists(destination.target, absent))) {
    return true;
  }
  warn_(destination.path + ": not written, since the check failed");
  return false;
}

absl::Status CheckReport::WriteOutputs(const Findings& findings) {
  std::erase_if(outputs_, [&](const Output& output) {
    return output.format == &FormatAsBaseline &&
           !MayWriteBaseline(findings, output.file->destination());
  });
  for (const auto& [file, format] : outputs_) {
    RETURN_IF_ERROR(file->Append(AsBytes(format(findings))));
    RETURN_IF_ERROR(file->Finish());
  }
  for (const auto& [file, format] : outputs_) RETURN_IF_ERROR(file->Publish());
  return absl::OkStatus();
}

absl::StatusOr<CheckReport::Outcome> CheckReport::Finish(const CheckResult& result) {
  Findings findings = {.result = result,
                       .subject = absl::StrJoin(subject_, " "),
                       .problems = FindProblems(result, options_.max_ungraded),
                       .accepts_verdicts = options_.write_baseline && !baseline_};
  for (const CheckResult* part : result.Architectures()) {
    for (const UnwinderResult& unwinder : part->unwinders) {
      Ledger& ledger = LedgerOf(findings.unwinders.size());
      findings.unwinders.push_back(
          {unwinder, unwinder.has_score() ? std::move(ledger).Finish(part->refuted) : Blame()});
    }
  }
  if (baseline_ && result.score.samples.graded() > 0)
    RETURN_IF_ERROR(CompareWithBaseline(findings));
  RETURN_IF_ERROR(WriteOutputs(findings));
  return Outcome{Format(findings), findings.failed(), findings.problems};
}

absl::StatusOr<CheckReport::Outcome> RunCheck(CheckRequest request, const Warn& warn) {
  std::optional<RecorderOptions>& program = request.program;
  if (program) {
    program->output = GuestOutput::kToStderr;
    // Runs that are compared must take the same paths.
    if (!program->guest.seed && (request.report.baseline || request.report.write_baseline))
      program->guest.seed = kFixedSeed;
  }
  std::unique_ptr<TemporaryDirectory> unpacked;
  ASSIGN_OR_RETURN(
      const auto report,
      CheckReport::Start(request.report,
                         program ? program->guest.command : std::vector{request.input}, warn));
  request.grader.observe = [&](const GradedSample& sample) { report->Observe(sample); };
  ASSIGN_OR_RETURN(CheckResult result,
                   program ? CheckProgram(*program, request.grader, warn)
                           : CheckInput(request.input, request.grader, unpacked, warn));
  result.guest.expected = request.expect(result.guest.expected);
  if (!result.guest.ending && unpacked == nullptr)
    warn("this truth file is of a version that does not say how the guest ended");
  return report->Finish(result);
}

}  // namespace truestack
