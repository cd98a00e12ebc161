// One self-contained page. It has the findings as data, and the scripts in page/ draw what is in
// view.
#pragma once

#include "golden/check/report/findings.h"

namespace truestack {

std::string FormatHtml(const Findings& findings);

}  // namespace truestack
