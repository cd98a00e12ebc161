// An audit's report for a terminal, or for an editor that jumps to errors.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "golden/audit/report/formats.h"
#include "unwind/output/escape.h"
#include "unwind/symbols/frame_name.h"

namespace truestack::audit {
namespace {

constexpr size_t kFindingsShown = 100;
constexpr size_t kNamesShown = 8;
constexpr size_t kModulesShown = 20;

std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string ToolchainText(const std::vector<Finding>& findings) {
  if (findings.empty()) return "";
  std::set<std::string> names;
  for (const Finding& finding : findings) names.insert(Printable(Demangle(finding.symbol)));
  const auto shown = static_cast<int>(std::min(names.size(), kNamesShown));
  return fmt::format("Not counted: {} in what the toolchain added ({}{}).\n",
                     Counted(findings.size(), "finding"),
                     absl::StrJoin(names.begin(), std::next(names.begin(), shown), ", "),
                     names.size() > kNamesShown ? ", ..." : "");
}

std::string CoverageText(const Report& report) {
  std::string text = fmt::format("Audited {}.\n", Describe(report.coverage));
  size_t shown = 0;
  for (const ModuleCoverage* module : report.modules) {
    if (report.modules.size() > 1 && !module->functions.empty() && ++shown <= kModulesShown)
      text += fmt::format("  {}: {}\n", Printable(FileNameOf(module->path)),
                          Describe(CoverageOf(*module)));
  }
  return shown > kModulesShown
             ? text + fmt::format("  and {} more modules\n", shown - kModulesShown)
             : text;
}

}  // namespace

std::string Diagnostic(const Finding& finding, Sources& sources) {
  const std::string place = finding.file.empty()
                                ? ShownPath(finding.module)
                                : fmt::format("{}:{}", ShownPath(finding.file), finding.line);
  std::string text = fmt::format("{}: error: {} [{}]\n", Printable(place),
                                 Printable(Headline(finding)), NameOf(finding.kind));
  if (const std::vector<std::string>& lines = sources.LinesOf(finding.file);
      finding.line - 1 < lines.size())
    text +=
        fmt::format("{:7} | {}\n", finding.line, Printable(lines[finding.line - 1].substr(0, 200)));
  for (const auto& [label, detail] : DetailsOf(finding))
    text += fmt::format("{:>7}: {}\n", label, Printable(detail));
  return text;
}

std::string Summary(const Report& report) {
  const auto breaking = std::ranges::count_if(report.findings, &Finding::breaks_exceptions);
  std::string text = report.findings.empty()
                         ? (report.accepted.empty() ? "No findings." : "No new findings.")
                         : fmt::format("{}; {} would break exceptions.",
                                       Counted(report.findings.size(), "finding"),
                                       breaking == 0 ? "none" : std::to_string(breaking));
  if (!report.accepted.empty())
    text += fmt::format(" The baseline accepts {}.", report.accepted.size());
  if (report.mended > 0)
    text += fmt::format(" It lists {} that this run did not find.", report.mended);
  return text;
}

std::string FormatText(const Report& report) {
  Sources sources;
  std::string text;
  const std::span shown =
      std::span(report.findings).first(std::min(report.findings.size(), kFindingsShown));
  for (const Finding& finding : shown) text += Diagnostic(finding, sources) + "\n";
  if (shown.size() < report.findings.size())
    text += fmt::format("{} more are left out; --json lists them all.\n",
                        report.findings.size() - shown.size());
  if (std::ranges::any_of(shown, &std::string::empty, &Finding::file))
    text += "Build with -g to see source lines.\n";
  if (report.coverage.functions > 0)
    text += ToolchainText(report.of_toolchain) + CoverageText(report) + Summary(report) + "\n";
  for (const Problem& problem : report.problems) {
    if (!problem.makes_unusable) text += fmt::format("Failed: {}.\n", Printable(problem.message));
  }
  return text;
}

}  // namespace truestack::audit
