// Watches a check, then says what it found and writes the files that were asked for.
#pragma once

#include <deque>

#include "golden/check/blame/ledger.h"
#include "golden/check/grade/check.h"
#include "golden/check/report/findings.h"
#include "unwind/io/output_file.h"
#include "unwind/perf_data/read/reader.h"

namespace truestack {

struct ReportOptions {
  bool json = false;
  uint64_t show = 3;
  bool show_incomplete = false;
  uint64_t blame_rows = 5;
  std::optional<double> max_ungraded;  // Percent.
  std::optional<std::string> baseline;
  std::optional<std::string> write_baseline;
  std::optional<std::string> junit;
  std::optional<std::string> html;
};

class CheckReport {
 public:
  struct Outcome {
    std::string text;
    bool failed;
    std::vector<Problem> problems;
  };

  // Reads the baseline and opens the outputs, so that a bad path shows before the program runs.
  // `subject` is the program with its arguments, or the recording.
  static absl::StatusOr<std::unique_ptr<CheckReport>> Start(ReportOptions options,
                                                            std::vector<std::string> subject,
                                                            Warn warn);

  void Observe(const GradedSample& sample);
  absl::StatusOr<Outcome> Finish(const CheckResult& result);

 private:
  struct Shown {
    uint64_t sample;
    std::string text;
  };

  struct Output {
    std::unique_ptr<OutputFile> file;
    std::string (*format)(const Findings&);
  };

  CheckReport() = default;
  absl::Status OpenOutputs();
  Ledger& LedgerOf(size_t unwinder);
  absl::Status CompareWithBaseline(Findings& findings);
  // Returns whether the baseline has any of these unwinders. `first` is the first one's number.
  bool Compare(const Baseline& baseline, std::span<UnwinderFindings> unwinders, size_t first,
               Findings& findings);
  std::string Format(const Findings& findings) const;
  bool MayWriteBaseline(const Findings& findings, const Destination& destination) const;
  absl::Status WriteOutputs(const Findings& findings);

  ReportOptions options_;
  std::vector<std::string> subject_;
  Warn warn_;
  std::optional<BaselineFile> baseline_;
  std::vector<Output> outputs_;
  std::deque<Ledger> ledgers_;
  // By unwinder, for a baseline that ends at exec.
  std::map<size_t, Ledger> ledgers_before_exec_;
  bool has_uncompared_samples_ = false;
  std::map<size_t, std::vector<Shown>> shown_;  // By unwinder.
};

struct CheckRequest {
  std::optional<RecorderOptions> program;
  std::string input;  // Without a program: a recording with its truth beside it, or a reproducer.
  GraderOptions grader;
  ReportOptions report;
  // How the guest should end, given what its recording says.
  std::function<ExpectedEnd(ExpectedEnd)> expect = std::identity();
};

// `truestack check`, from its start to its report.
absl::StatusOr<CheckReport::Outcome> RunCheck(CheckRequest request, const Warn& warn);

}  // namespace truestack
