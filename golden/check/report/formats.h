// The formats in which other programs read a check's findings. Each has a .cc file of its own, and
// check_report.cc chooses among them.
#pragma once

#include <string>

#include "golden/check/report/findings.h"

namespace truestack {

// The score, the blame and the changes from a baseline, as one line.
std::string FormatJson(const Findings& findings);

// A suite for each unwinder, and a case for each sampled function. Some case fails exactly if the
// check does.
std::string FormatJunit(const Findings& findings);

// One self-contained page. It has the findings as data, and the scripts in page/ draw what is in
// view.
std::string FormatHtml(const Findings& findings);

}  // namespace truestack
