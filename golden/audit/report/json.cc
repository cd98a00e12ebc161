// An audit's report as one line of JSON, and as SARIF.
#include <fmt/format.h>

#include <cctype>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "golden/audit/report/formats.h"
#include "unwind/output/escape.h"
#include "unwind/symbols/frame_name.h"

namespace truestack::audit {
namespace {

template <typename Elements, typename Format>
std::string Joined(const Elements& elements, Format format) {
  return absl::StrJoin(elements, ",",
                       [&](std::string* out, const auto& one) { *out += format(one); });
}

std::string TextOrNull(const std::string& text) { return text.empty() ? "null" : JsonString(text); }

std::string FindingJson(const Finding& one) {
  return fmt::format(
      R"({{"module":{},"function":{},"address":"{:#x}","file":{},"line":{},"kind":"{}","at_call":{},"table":{},"actual":{},)"
      R"("fix":{},"note":{},"breaks_exceptions":{},"section":{},"instruction":{},"instructions":{},"offset":{},"arch":{},"path":{}}})",
      JsonString(FileNameOf(one.module)), JsonString(Demangle(one.symbol)), one.address,
      TextOrNull(ShownPath(one.file)), one.file.empty() ? "null" : std::to_string(one.line),
      NameOf(one.kind), one.at_call, JsonString(one.table), JsonString(one.actual),
      JsonString(one.fix), TextOrNull(one.note), one.breaks_exceptions(), TextOrNull(one.section),
      JsonString(one.instruction), one.instructions, one.offset, JsonString(one.arch),
      JsonString(one.module));
}

std::string CoverageKeys(const Coverage& coverage) {
  return fmt::format(
      R"("functions":{},"functions_audited":{},"instructions":{},"instructions_audited":{})",
      coverage.functions, coverage.functions_audited, coverage.instructions,
      coverage.instructions_audited);
}

std::string ModuleJson(const ModuleCoverage* module) {
  std::vector<std::string> left_out;
  for (const FunctionCoverage& function : module->functions) {
    if (function.audited == 0) left_out.push_back(Demangle(function.symbol));
  }
  return fmt::format(R"({{"module":{},"path":{},"arch":{},{},"not_audited":[{}]}})",
                     JsonString(FileNameOf(module->path)), JsonString(module->path),
                     JsonString(module->arch), CoverageKeys(CoverageOf(*module)),
                     Joined(left_out, JsonString));
}

std::string UriOf(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char letter : path) {
    const bool is_plain =
        letter < 0x80 &&
        (std::isalnum(letter) != 0 ||
         std::string_view("/-._~").find(static_cast<char>(letter)) != std::string_view::npos);
    uri += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return uri;
}

// Section 3.11 gives braces and links a meaning.
std::string SarifMessage(const std::string& text) {
  return fmt::format(R"({{"text":{}}})", JsonString(absl::StrReplaceAll(
                                             text, {{"{", "{{"}, {"}", "}}"}, {"](", "] ("}})));
}

std::string SarifResult(const Finding& finding, bool is_accepted) {
  std::string text = Printable(Headline(finding));
  for (const auto& [label, detail] : DetailsOf(finding))
    text += fmt::format("\n{}: {}", label, Printable(detail));
  const std::string where =
      finding.file.empty() ? fmt::format(R"("address":{{"relativeAddress":{}}})", finding.address)
                           : fmt::format(R"("region":{{"startLine":{}}})", finding.line);
  return fmt::format(
      R"({{"ruleId":"{}","level":"error","message":{},"locations":[{{"physicalLocation":{{"artifactLocation":{{"uri":"{}"}},{}}},)"
      R"("logicalLocations":[{{"kind":"function","name":{}}}]}}],"suppressions":[{}],"properties":{{"breaksExceptions":{}}}}})",
      NameOf(finding.kind), SarifMessage(text),
      UriOf(ShownPath(finding.file.empty() ? finding.module : finding.file)), where,
      JsonString(Demangle(finding.symbol)), is_accepted ? R"({"kind":"external"})" : "",
      finding.breaks_exceptions());
}

}  // namespace

std::string FormatJson(const Report& report) {
  const auto problem_json = [](const Problem& one) {
    return fmt::format(R"({{"kind":{},"message":{}}})", JsonString(one.kind),
                       JsonString(one.message));
  };
  return fmt::format(
      R"({{"passed":{},"findings":[{}],"accepted":[{}],"toolchain":[{}],"coverage":{{{}}},"modules":[{}],"problems":[{}]}})"
      "\n",
      !report.failed(), Joined(report.findings, FindingJson), Joined(report.accepted, FindingJson),
      Joined(report.of_toolchain, FindingJson), CoverageKeys(report.coverage),
      Joined(report.modules, ModuleJson), Joined(report.problems, problem_json));
}

std::string FormatSarif(const Report& report) {
  constexpr std::array kMeanings = {
      "The unwind table gives a wrong canonical frame address.",
      "The unwind table gives a wrong return address.",
      "The unwind table is wrong about whether the return address is signed.",
      "The unwind table gives a wrong value for a callee-saved register.",
      "The function has no unwind table."};
  std::vector<std::string> rules;
  for (size_t i = 0; i < kKindNames.size(); ++i)
    rules.push_back(fmt::format(R"({{"id":"{}","shortDescription":{}}})", kKindNames[i],
                                SarifMessage(kMeanings[i])));
  std::vector<std::string> results;
  for (const auto* findings : {&report.findings, &report.accepted}) {
    for (const Finding& finding : *findings)
      results.push_back(SarifResult(finding, findings == &report.accepted));
  }
  const auto notification = [](const Problem& one) {
    return fmt::format(R"({{"level":"error","message":{}}})", SarifMessage(one.message));
  };
  return fmt::format(
      R"({{"version":"2.1.0","runs":[{{"tool":{{"driver":{{"name":"truestack","rules":[{}]}}}},)"
      R"("invocations":[{{"executionSuccessful":{},"toolExecutionNotifications":[{}]}}],"results":[{}]}}]}})"
      "\n",
      absl::StrJoin(rules, ","), report.problems.empty(), Joined(report.problems, notification),
      absl::StrJoin(results, ","));
}

}  // namespace truestack::audit
