// An audit's result as its reader wants it: each mistake and each function once, however many
// programs it was linked into, and the worst first.
#pragma once

#include <string>
#include <vector>

#include "golden/audit/findings/result.h"
#include "golden/audit/report/baseline.h"

namespace truestack::audit {

struct Coverage {
  uint64_t functions = 0;
  uint64_t functions_audited = 0;
  uint64_t instructions = 0;
  uint64_t instructions_audited = 0;

  void Add(const FunctionCoverage& function);
};

struct Report {
  // `result` outlives it.
  Report(std::string command, bool ran, AuditResult& result, const Baseline& baseline);

  bool failed() const { return !findings.empty() || !problems.empty(); }

  std::string subject;
  bool is_of_execution;
  std::vector<Finding> findings;  // These fail the audit.
  std::vector<Finding> accepted;
  std::vector<Finding> of_toolchain;
  uint64_t mended = 0;  // Findings that the baseline has, and this run does not.
  std::vector<Problem> problems;

  // They keep only the functions that count, and that no earlier module has.
  std::vector<const ModuleCoverage*> modules;
  Coverage coverage;
};

Coverage CoverageOf(const ModuleCoverage& module);

// Parts of a finding, as every format gives them. They are not yet safe to print.
std::string FileNameOf(std::string_view path);
// From the user's directory, if it is in there.
std::string ShownPath(const std::string& path);
std::string Headline(const Finding& finding);
// "at", "table", "actual", "fix" and so on, each with its text.
std::vector<std::pair<std::string_view, std::string>> DetailsOf(const Finding& finding);
// Such as "12 of 14 functions and 340 of 411 instructions (82.7%)".
std::string Describe(const Coverage& coverage);

// Reads each source file once.
class Sources {
 public:
  // Empty if it cannot be read.
  const std::vector<std::string>& LinesOf(const std::string& path);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace truestack::audit
