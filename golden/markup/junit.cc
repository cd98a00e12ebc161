#include "golden/markup/junit.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

std::string MarkupLines(std::string_view text) {
  return absl::StrJoin(absl::StrSplit(std::string(text), '\n'), "\n",
                       [](std::string* out, const auto& line) {
                         *out += MarkupText({line.data(), line.size()});
                       });
}

}  // namespace

// XML 1.0 has no way to write control characters, U+FFFE or U+FFFF.
std::string MarkupText(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"\xef\xbf\xbe", R"(\xef\xbf\xbe)"},
                                               {"\xef\xbf\xbf", R"(\xef\xbf\xbf)"}});
}

void JunitSuite::SetProperty(std::string_view name, std::string_view value) {
  properties_ = fmt::format("    <properties><property name=\"{}\" value=\"{}\"/></properties>\n",
                            name, MarkupText(value));
}

void JunitSuite::Add(std::string_view group, std::string_view name, const std::string& body) {
  ++tests_;
  cases_ += fmt::format(R"(    <testcase classname="{}" name="{}" time="0")", MarkupText(group),
                        MarkupText(name));
  cases_ += body.empty() ? "/>\n" : fmt::format(">{}</testcase>\n", body);
}

void JunitSuite::Pass(std::string_view group, std::string_view name, std::string_view output) {
  Add(group, name,
      output.empty() ? "" : fmt::format("<system-out>{}</system-out>", MarkupLines(output)));
}

void JunitSuite::Skip(std::string_view group, std::string_view name, std::string_view why) {
  ++skipped_;
  Add(group, name, fmt::format(R"(<skipped message="{}"/>)", MarkupText(why)));
}

void JunitSuite::Fail(std::string_view group, std::string_view name, std::string_view type,
                      std::string_view message, std::string_view details) {
  ++failures_;
  Add(group, name,
      fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", MarkupText(type),
                  MarkupText(message),
                  details.empty() ? MarkupText(message) : MarkupLines(details)));
}

void JunitSuite::FailRun(std::string_view type, std::string_view message) {
  const auto number = std::ranges::count(run_failures_, type) + 1;
  run_failures_.emplace_back(type);
  Fail("run", number == 1 ? std::string(type) : fmt::format("{} {}", type, number), type, message);
}

std::string JunitSuite::Document(std::string_view name, const std::vector<JunitSuite>& suites) {
  const auto counts = [](size_t tests, size_t failures) {
    return fmt::format(R"(tests="{}" failures="{}" errors="0")", tests, failures);
  };
  std::string body;
  size_t tests = 0;
  size_t failures = 0;
  for (const JunitSuite& suite : suites) {
    body +=
        fmt::format("  <testsuite name=\"{}\" {} skipped=\"{}\" time=\"0\">\n{}{}  </testsuite>\n",
                    MarkupText(suite.name_), counts(suite.tests_, suite.failures_), suite.skipped_,
                    suite.properties_, suite.cases_);
    tests += suite.tests_;
    failures += suite.failures_;
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\" {}>\n{}</testsuites>\n",
      MarkupText(name), counts(tests, failures), body);
}

}  // namespace truestack
