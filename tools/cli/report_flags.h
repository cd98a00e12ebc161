// The flags that say what `check` reports, and where.
#pragma once

#include "golden/check/report/check_report.h"
#include "tools/cli/command.h"

namespace truestack::cli {

class ReportFlags {
 public:
  // Adds them after `flags`.
  std::vector<Flag> After(std::vector<Flag> flags) {
    flags.insert(
        flags.end(),
        {{"--json", "", "Print the score and the blame as JSON", &options_.json},
         {"--blame", "N", "Show N functions for each module and cause (default: 5)",
          &options_.blame_rows},
         {"--show", "N", "Show N wrong or silent samples of each unwinder (default: 3)",
          &options_.show},
         {"--show-incomplete", "", "Count incomplete samples among those to show",
          &options_.show_incomplete},
         {"--max-ungraded", "PERCENT",
          "Fail if more of the samples than this are not graded (default: 1)",
          &options_.max_ungraded},
         {"--baseline", "FILE", "Accept the misses that this file lists, and fail on worse",
          &options_.baseline},
         {"--write-baseline", "FILE", "Accept these results, and write them as a baseline",
          &options_.write_baseline},
         {"--junit", "FILE", "Write JUnit XML", &options_.junit},
         {"--html", "FILE", "Write a page of scores, causes and instructions", &options_.html}});
    return flags;
  }

  const ReportOptions& options() const { return options_; }

 private:
  ReportOptions options_;
};

}  // namespace truestack::cli
