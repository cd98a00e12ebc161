// The formats of an audit's report. Each has a .cc file of its own.
#pragma once

#include <string>

#include "golden/audit/report/report.h"

namespace truestack::audit {

// A finding as a compiler would give it, in several lines.
std::string Diagnostic(const Finding& finding, Sources& sources);
std::string FormatText(const Report& report);
// What the run comes to, in a sentence or two.
std::string Summary(const Report& report);

std::string FormatJson(const Report& report);
// A case for each function. Some case fails exactly if the audit does.
std::string FormatJunit(const Report& report);
// SARIF 2.1.0.
std::string FormatSarif(const Report& report);
// geninfo's tracefile. A count is 1 for what was audited, however often it ran.
std::string FormatLcov(const Report& report);
// One self-contained page, with no script.
std::string FormatHtml(const Report& report);

// By file and line, whether any of its instructions was audited.
std::map<std::string, std::map<uint64_t, bool>> AuditedLines(const Report& report);

}  // namespace truestack::audit
