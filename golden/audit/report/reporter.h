// Opens an audit's baseline and its outputs before the work starts, and writes them when it is
// done.
#pragma once

#include <memory>
#include <optional>

#include "golden/audit/report/report.h"
#include "unwind/io/output_file.h"
#include "unwind/perf_data/read/reader.h"

namespace truestack::audit {

struct ReportOptions {
  bool json = false;
  bool only_at_calls = false;  // What is wrong only between calls is no finding.
  std::optional<std::string> junit;
  std::optional<std::string> sarif;
  std::optional<std::string> html;
  std::optional<std::string> lcov;
  std::optional<std::string> baseline;
  std::optional<std::string> write_baseline;

  bool needs_lines() const { return html || lcov; }
  bool asks_for_any() const {
    return json || only_at_calls || junit || sarif || html || lcov || baseline || write_baseline;
  }
};

class Reporter {
 public:
  struct Outcome {
    std::string text;  // For stdout.
    bool failed;
    std::vector<Problem> problems;
  };

  // `subject` is the command, or what is read.
  static absl::StatusOr<Reporter> Start(const ReportOptions& options,
                                        const std::vector<std::string>& subject);

  // `ran` is false for a static audit.
  absl::StatusOr<Outcome> Finish(AuditResult result, bool ran, const Warn& warn);

 private:
  struct Output {
    std::unique_ptr<OutputFile> file;
    std::string (*format)(const Report&);
  };

  ReportOptions options_;
  std::string subject_;
  Baseline baseline_;
  std::vector<Output> outputs_;
};

}  // namespace truestack::audit
