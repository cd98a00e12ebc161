// An audit's report as a page. A link shows one finding, and with none chosen the worst is shown.
#include <fmt/format.h>

#include <algorithm>

#include "golden/audit/report/formats.h"
#include "golden/markup/junit.h"
#include "unwind/io/embedded_file.h"
#include "unwind/output/html_page.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
std::vector<EmbeddedFile> AuditStyles();
}

namespace truestack::audit {
namespace {

constexpr uint64_t kLinesAround = 9;
// The rest have no source beside them, which keeps a page of thousands small.
constexpr size_t kFindingsWithSource = 500;
constexpr size_t kNamesListed = 2000;

class Page {
 public:
  explicit Page(const Report& report) : report_(report), audited_(AuditedLines(report)) {}

  std::string Html() {
    const std::string style =
        PageFile(SharedPageFiles(), "theme.css") + PageFile(AuditStyles(), "page.css");
    std::string problems;
    for (const Problem& problem : report_.problems)
      problems += fmt::format("<li>Failed: {}.</li>", MarkupText(problem.message));
    AddGroup("Findings", report_.findings);
    AddGroup("Accepted by the baseline", report_.accepted);
    AddGroup("In what the toolchain added", report_.of_toolchain);
    return fmt::format(
        R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>truestack audit: {0}</title>
<style>
{1}</style>
</head>
<body>
<header><h1>{0}</h1><p class="quiet">truestack audit{2} · <b class="{3}">{4}</b> Audited {5}.</p>{6}</header>
<main>
{7}
<section><h2>Coverage</h2>{8}</section>
</main>
</body>
</html>
)",
        MarkupText(report_.subject), style, report_.is_of_execution ? "" : " --static",
        report_.failed() ? "worse" : "passed", Summary(report_), Describe(report_.coverage),
        problems.empty() ? "" : R"(<ul id="problems" role="alert">)" + problems + "</ul>",
        count_ == 0
            ? ""
            : fmt::format(R"(<div id="findings"><nav>{}</nav><div id="shown">{}</div></div>)",
                          links_, articles_),
        CoverageTable());
  }

 private:
  static std::string PlaceOf(const Finding& finding) {
    return MarkupText(finding.file.empty()
                          ? FileNameOf(finding.module)
                          : fmt::format("{}:{}", ShownPath(finding.file), finding.line));
  }

  void AddGroup(std::string_view title, const std::vector<Finding>& findings) {
    if (findings.empty()) return;
    const bool fails = &findings == &report_.findings;
    links_ += fmt::format("<details{}><summary>{} ({})</summary>", fails ? " open" : "", title,
                          findings.size());
    for (const Finding& finding : findings) {
      const std::string_view weight = !fails                        ? "aside"
                                      : finding.breaks_exceptions() ? "grave"
                                                                    : "mild";
      links_ += fmt::format(
          R"(<a href="#f{}"><span class="tag {}">{}</span><b class="code">{}</b><span class="quiet small">{}</span></a>)"
          "\n",
          ++count_, weight, NameOf(finding.kind), MarkupText(Demangle(finding.symbol)),
          PlaceOf(finding));
      articles_ += fmt::format(
          R"(<article id="f{}" class="{}{}"><h2>{}</h2><p class="quiet code">{}</p>{}</article>)"
          "\n",
          count_, weight, fails && count_ == 1 ? " first" : "", MarkupText(Headline(finding)),
          PlaceOf(finding), Body(finding));
    }
    links_ += "</details>";
  }

  static std::string Row(std::string_view kind, const std::string& number,
                         const std::string& text) {
    return fmt::format(R"(<tr class="{}"><td class="number">{}</td><td>{}</td></tr>)", kind, number,
                       MarkupText(text));
  }

  std::string Body(const Finding& finding) {
    std::string details = R"(<table class="details">)";
    for (const auto& [label, detail] : DetailsOf(finding))
      details += fmt::format(R"(<tr class="{0}"><th>{0}</th><td>{1}</td></tr>)", label,
                             MarkupText(detail));
    details += "</table>";
    if (count_ > kFindingsWithSource) return details;
    const std::string inset = R"(<tr><td></td><td class="inset">)" + details + "</td></tr>";

    std::string rows;
    if (const std::vector<std::string>& lines = sources_.LinesOf(finding.file);
        finding.line - 1 < lines.size()) {
      const std::map<uint64_t, bool>& audited = audited_[finding.file];
      const uint64_t last = std::min<uint64_t>(finding.line + kLinesAround, lines.size());
      for (uint64_t line = finding.line - std::min(finding.line - 1, kLinesAround); line <= last;
           ++line) {
        const auto state = audited.find(line);
        rows += Row(line == finding.line     ? "wrong"
                    : state == audited.end() ? ""
                    : state->second          ? "audited"
                                             : "unaudited",
                    std::to_string(line), lines[line - 1].substr(0, 400));
        if (line == finding.line) rows += inset;
      }
    } else {
      for (const ListedInstruction& one : finding.nearby) {
        rows += Row(one.is_wrong || one.address == finding.address ? "wrong" : "audited",
                    fmt::format("{:x}", one.address), one.text);
        if (one.address == finding.address) rows += inset;
      }
    }
    return rows.find(inset) == std::string::npos
               ? details
               : R"(<table class="source code">)" + rows + "</table>";
  }

  std::string CoverageTable() const {
    std::string rows;
    for (const ModuleCoverage* module : report_.modules) {
      if (module->functions.empty()) continue;
      const Coverage coverage = CoverageOf(*module);
      const uint64_t left_out = coverage.functions - coverage.functions_audited;
      std::string names;
      size_t listed = 0;
      for (const FunctionCoverage& function : module->functions) {
        if (function.audited == 0 && ++listed <= kNamesListed)
          names += (listed == 1 ? "" : ", ") + MarkupText(Demangle(function.symbol));
      }
      if (left_out > 0) {
        names =
            fmt::format(R"(<details><summary>{} {}</summary><p class="code">{}{}</p></details>)",
                        left_out, report_.is_of_execution ? "did not run" : "could not be followed",
                        names, left_out > kNamesListed ? ", ..." : "");
      }
      rows += fmt::format(
          R"(<tr><td class="code">{}<div class="quiet">{}</div></td><td><meter max="{}" value="{}"></meter> {}{}</td></tr>)",
          MarkupText(FileNameOf(module->path)), MarkupText(module->arch), coverage.instructions,
          coverage.instructions_audited, Describe(coverage), names);
    }
    return R"(<table id="coverage">)" + rows + "</table>";
  }

  const Report& report_;
  std::map<std::string, std::map<uint64_t, bool>> audited_;
  Sources sources_;
  size_t count_ = 0;
  std::string links_;
  std::string articles_;
};

}  // namespace

std::string FormatHtml(const Report& report) { return Page(report).Html(); }

}  // namespace truestack::audit
