// An audit's report as JUnit XML.
#include "golden/markup/junit.h"

#include <fmt/format.h>

#include "golden/audit/report/formats.h"
#include "unwind/symbols/frame_name.h"

namespace truestack::audit {

std::string FormatJunit(const Report& report) {
  struct Case {
    const FunctionCoverage* function = nullptr;
    const Finding* worst = nullptr;
    std::string failures;
    std::string accepted;
  };
  // By module and symbol.
  std::map<std::string, std::map<std::string, Case>> cases;
  for (const ModuleCoverage* module : report.modules) {
    for (const FunctionCoverage& function : module->functions) {
      const FunctionCoverage*& known = cases[module->path][function.symbol].function;
      if (known == nullptr || known->audited == 0) known = &function;
    }
  }
  Sources sources;
  for (const Finding& finding : report.findings) {
    Case& one = cases[finding.module][finding.symbol];
    if (one.worst == nullptr) one.worst = &finding;
    one.failures += Diagnostic(finding, sources);
  }
  for (const Finding& finding : report.accepted)
    cases[finding.module][finding.symbol].accepted += "accepted: " + Diagnostic(finding, sources);

  std::vector<JunitSuite> suites;
  for (const auto& [path, functions] : cases) {
    const std::string module = FileNameOf(path);
    JunitSuite& suite = suites.emplace_back(module);
    for (const auto& [symbol, one] : functions) {
      const std::string name = Demangle(symbol);
      if (one.worst != nullptr) {
        suite.Fail(module, name, NameOf(one.worst->kind), Headline(*one.worst), one.failures);
      } else if (one.accepted.empty() && one.function->audited == 0) {
        suite.Skip(module, name,
                   report.is_of_execution ? "it did not run" : "the analysis is not sure of it");
      } else {
        suite.Pass(module, name, one.accepted);
      }
    }
  }
  if (!report.problems.empty()) suites.emplace_back("run");
  for (const Problem& problem : report.problems)
    suites.back().FailRun(problem.kind, problem.message);
  return JunitSuite::Document(report.subject, suites);
}

}  // namespace truestack::audit
