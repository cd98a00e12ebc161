#include "golden/report/junit.h"

#include <fmt/format.h>

#include "absl/strings/str_replace.h"
#include "golden/grade/entrant.h"
#include "golden/report/blame_text.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

// XML 1.0 has no way to write control characters, U+FFFE or U+FFFF.
std::string Xml(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"\xef\xbf\xbe", R"(\xef\xbf\xbe)"},
                                               {"\xef\xbf\xbf", R"(\xef\xbf\xbf)"}});
}

struct Cases {
  std::string xml;
  size_t tests = 0;
  size_t failures = 0;
  size_t skipped = 0;

  void Add(std::string_view group, std::string_view name, const std::string& body) {
    ++tests;
    xml += fmt::format(R"(    <testcase classname="{}" name="{}" time="0")", Xml(group), Xml(name));
    xml += body.empty() ? "/>\n" : fmt::format(">{}</testcase>\n", body);
  }
  std::string Counts() const {
    return fmt::format(R"(tests="{}" failures="{}" errors="0")", tests, failures);
  }
};

std::map<FunctionKey, std::string> FailuresOf(const UnwinderFindings& unwinder, bool has_baseline) {
  std::map<FunctionKey, std::string> failures;
  if (unwinder.changes) {
    for (const FunctionChange& change : *unwinder.changes) {
      if (change.kind == FunctionChange::kWorse) failures[change.key] = DescribeChange(change);
    }
  } else if (!has_baseline && unwinder.result.name == kEngineName) {
    for (const auto& [key, score] : unwinder.blame.functions) {
      if (score.samples.failed() > 0) failures[key] = DescribeScore(score);
    }
  }
  return failures;
}

Cases CasesOf(const UnwinderFindings& unwinder, bool has_baseline) {
  const UnwinderResult& result = unwinder.result;
  Cases cases;
  if (unwinder.blame.functions.empty()) {
    const std::string why = result.has_score() ? "no samples" : "not installed: " + result.message;
    cases.Add(result.name, result.name, fmt::format(R"(<skipped message="{}"/>)", Xml(why)));
    ++cases.skipped;
  }
  const std::map<FunctionKey, std::string> failures = FailuresOf(unwinder, has_baseline);
  cases.failures = failures.size();
  for (const auto& [key, score] : unwinder.blame.functions) {
    std::string body;
    if (const auto failure = failures.find(key); failure != failures.end()) {
      body = fmt::format(R"(<failure type="{0}" message="{1}">{1}</failure>)",
                         has_baseline ? "worse" : "wrong", Xml(failure->second));
    } else if (score.samples.missed() > 0) {
      body = fmt::format("<system-out>{}</system-out>", Xml(DescribeScore(score)));
    }
    cases.Add(result.name + "." + key.module, key.function, body);
  }
  return cases;
}

}  // namespace

std::string FormatJunit(const Findings& findings) {
  Cases all;
  for (const UnwinderFindings& unwinder : findings.unwinders) {
    const Cases cases = CasesOf(unwinder, findings.has_baseline);
    const Score& score = findings.result.score;
    all.xml += fmt::format(
        "  <testsuite name=\"{} on {}, {}\" {} skipped=\"{}\" time=\"0\">\n{}  </testsuite>\n",
        Xml(unwinder.result.name), Xml(score.arch), Xml(score.capture), cases.Counts(),
        cases.skipped, cases.xml);
    all.tests += cases.tests;
    all.failures += cases.failures;
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\" {}>\n{}</testsuites>\n",
      Xml(findings.subject), all.Counts(), all.xml);
}

}  // namespace truestack
