// A check's findings as JUnit XML.
#include "golden/markup/junit.h"

#include <fmt/format.h>

#include "golden/check/report/formats.h"
#include "golden/check/report/text.h"

namespace truestack {
namespace {

std::map<FunctionKey, std::string> FailuresOf(const UnwinderFindings& unwinder) {
  std::map<FunctionKey, std::string> failures;
  if (unwinder.changes) {
    for (const FunctionChange& change : *unwinder.changes) {
      if (change.kind == FunctionChange::kWorse) failures[change.key] = DescribeChange(change);
    }
  } else if (unwinder.result.name == kEngineName && !unwinder.is_excused) {
    for (const auto& [key, score] : unwinder.blame.functions) {
      if (score.samples.failed() > 0) failures[key] = DescribeScore(score);
    }
  }
  return failures;
}

void AddCases(const UnwinderFindings& unwinder, JunitSuite& suite) {
  const UnwinderResult& result = unwinder.result;
  if (unwinder.blame.functions.empty())
    suite.Skip(result.name, result.name,
               result.has_score() ? "no samples" : "not installed: " + result.message);
  const std::map<FunctionKey, std::string> failures = FailuresOf(unwinder);
  for (const auto& [key, score] : unwinder.blame.functions) {
    const std::string group = result.name + "." + key.module;
    if (const auto failure = failures.find(key); failure != failures.end()) {
      suite.Fail(group, key.function, unwinder.changes ? "worse" : "wrong", failure->second);
    } else {
      suite.Pass(group, key.function, score.samples.missed() > 0 ? DescribeScore(score) : "");
    }
  }
}

}  // namespace

std::string FormatJunit(const Findings& findings) {
  const std::string guest = DescribeGuestEnd(findings.result.guest);
  std::vector<JunitSuite> suites;
  const auto add_suite = [&](std::string_view name, const Score& score) -> JunitSuite& {
    JunitSuite& suite =
        suites.emplace_back(fmt::format("{} on {}, {}", name, score.arch, score.capture));
    if (!guest.empty()) suite.SetProperty("guest", guest);
    return suite;
  };
  for (const UnwinderFindings& unwinder : findings.unwinders)
    AddCases(unwinder, add_suite(unwinder.result.name, unwinder.result.score));
  if (!findings.problems.empty()) add_suite("run", findings.result.score);
  for (const auto& [kind, message] : findings.problems)
    suites.back().FailRun(NameOf(kind), message);
  return JunitSuite::Document(findings.subject, suites);
}

}  // namespace truestack
