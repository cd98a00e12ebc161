// A check's findings as JUnit XML.
#include <fmt/format.h>

#include "absl/strings/str_replace.h"
#include "golden/check/report/formats.h"
#include "golden/check/report/text.h"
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

std::string Failure(std::string_view type, std::string_view message) {
  return fmt::format(R"(<failure type="{0}" message="{1}">{1}</failure>)", type, Xml(message));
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

Cases CasesOf(const UnwinderFindings& unwinder) {
  const UnwinderResult& result = unwinder.result;
  Cases cases;
  if (unwinder.blame.functions.empty()) {
    const std::string why = result.has_score() ? "no samples" : "not installed: " + result.message;
    cases.Add(result.name, result.name, fmt::format(R"(<skipped message="{}"/>)", Xml(why)));
    ++cases.skipped;
  }
  const std::map<FunctionKey, std::string> failures = FailuresOf(unwinder);
  cases.failures = failures.size();
  for (const auto& [key, score] : unwinder.blame.functions) {
    std::string body;
    if (const auto failure = failures.find(key); failure != failures.end()) {
      body = Failure(unwinder.changes ? "worse" : "wrong", failure->second);
    } else if (score.samples.missed() > 0) {
      body = fmt::format("<system-out>{}</system-out>", Xml(DescribeScore(score)));
    }
    cases.Add(result.name + "." + key.module, key.function, body);
  }
  return cases;
}

Cases CasesOf(const std::vector<Problem>& problems) {
  Cases cases = {.failures = problems.size()};
  std::map<Problem::Kind, int> seen;
  for (const auto& [kind, message] : problems) {
    const int number = ++seen[kind];
    cases.Add("run",
              number == 1 ? std::string(NameOf(kind)) : fmt::format("{} {}", NameOf(kind), number),
              Failure(NameOf(kind), message));
  }
  return cases;
}

}  // namespace

std::string FormatJunit(const Findings& findings) {
  std::string properties = DescribeGuestEnd(findings.result.guest);
  if (!properties.empty()) {
    properties = fmt::format(
        "    <properties><property name=\"guest\" value=\"{}\"/></properties>\n", Xml(properties));
  }
  Cases all;
  const auto add_suite = [&](std::string_view name, const Score& score, const Cases& cases) {
    all.xml += fmt::format(
        "  <testsuite name=\"{} on {}, {}\" {} skipped=\"{}\" time=\"0\">\n{}{}  </testsuite>\n",
        Xml(name), Xml(score.arch), Xml(score.capture), cases.Counts(), cases.skipped, properties,
        cases.xml);
    all.tests += cases.tests;
    all.failures += cases.failures;
  };
  for (const UnwinderFindings& unwinder : findings.unwinders)
    add_suite(unwinder.result.name, unwinder.result.score, CasesOf(unwinder));
  if (!findings.problems.empty())
    add_suite("run", findings.result.score, CasesOf(findings.problems));
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\" {}>\n{}</testsuites>\n",
      Xml(findings.subject), all.Counts(), all.xml);
}

}  // namespace truestack
