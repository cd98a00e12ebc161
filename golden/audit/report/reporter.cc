#include "golden/audit/report/reporter.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "golden/audit/report/formats.h"
#include "unwind/io/input_files.h"
#include "unwind/io/status_macros.h"

namespace truestack::audit {
namespace {

std::string FormatAsBaseline(const Report& report) {
  Baseline baseline;
  for (const Finding& finding : report.findings) baseline.Add(finding);
  for (const Finding& finding : report.accepted) baseline.Add(finding);
  return baseline.Format();
}

}  // namespace

absl::StatusOr<Reporter> Reporter::Start(const ReportOptions& options,
                                         const std::vector<std::string>& subject) {
  Reporter reporter;
  reporter.options_ = options;
  reporter.subject_ = absl::StrJoin(subject, " ");
  if (options.baseline) {
    ASSIGN_OR_RETURN(reporter.baseline_, Baseline::Read(*options.baseline));
    if (std::error_code absent;
        options.write_baseline &&
        std::filesystem::equivalent(*options.baseline, *options.write_baseline, absent))
      ForgetInput(*options.baseline);
  }
  NoteInputsOf(subject);
  for (const auto& [path, format] : {std::pair(options.write_baseline, &FormatAsBaseline),
                                     {options.junit, &FormatJunit},
                                     {options.sarif, &FormatSarif},
                                     {options.html, &FormatHtml},
                                     {options.lcov, &FormatLcov}}) {
    if (!path) continue;
    ASSIGN_OR_RETURN(auto file, OutputFile::Create(*path, Readers::kAnyone));
    const auto is_same = [&](const Output& other) {
      return file->destination().IsSameFileAs(other.file->destination());
    };
    if (std::ranges::any_of(reporter.outputs_, is_same))
      return absl::InvalidArgumentError(*path + ": this audit already writes that file");
    reporter.outputs_.push_back({std::move(file), format});
  }
  return reporter;
}

absl::StatusOr<Reporter::Outcome> Reporter::Finish(AuditResult result, bool ran, const Warn& warn) {
  if (options_.only_at_calls)
    std::erase_if(result.findings, [](const Finding& one) { return !one.at_call; });
  Report report(subject_, ran, result, baseline_);
  if (options_.write_baseline && !options_.baseline && report.problems.empty())
    std::swap(report.accepted, report.findings);
  if (options_.lcov && AuditedLines(report).empty())
    warn(*options_.lcov + ": it is empty, since no line is known; build with -g");

  // With a baseline to compare with, a new one takes an old file's place only if it is no worse.
  std::erase_if(outputs_, [&](const Output& output) {
    const Destination& destination = output.file->destination();
    std::error_code absent;
    const bool replaces = destination.kind == Destination::kFile &&
                          std::filesystem::exists(destination.target, absent);
    const bool is_refused = output.format == &FormatAsBaseline && report.failed() &&
                            (replaces || !report.problems.empty());
    if (is_refused) warn(destination.path + ": not written, since the audit failed");
    return is_refused;
  });
  for (const Output& output : outputs_)
    RETURN_IF_ERROR(output.file->Append(AsBytes(output.format(report))));
  // The sources have been read by now, and so are known to be inputs.
  std::string text = options_.json ? FormatJson(report) : FormatText(report);
  for (const Output& output : outputs_) {
    RETURN_IF_ERROR(output.file->destination().ExpectNoInput());
    RETURN_IF_ERROR(output.file->Finish());
  }
  for (const Output& output : outputs_) RETURN_IF_ERROR(output.file->Publish());
  return Outcome{std::move(text), report.failed(), report.problems};
}

}  // namespace truestack::audit
