#include "tools/doctor/checkup.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

constexpr std::array kOutcomeNames = {"ok", "missing", "failed", "untried", "unavailable"};

}  // namespace

std::string CheckupText(const Checkup& checkup) {
  std::string text = checkup.arch + "\n";
  for (const Trial& trial : checkup.trials) {
    std::string margin = fmt::format("  {:<11}{:<13}", trial.part, kOutcomeNames[trial.outcome]);
    for (const absl::string_view line : absl::StrSplit(trial.detail, '\n')) {
      text += margin + Printable(std::string(line)) + "\n";
      std::ranges::fill(margin, ' ');
    }
    if (!trial.remedy.empty()) text += margin + "run: " + trial.remedy + "\n";
  }
  return text;
}

std::string CheckupJson(const std::vector<Checkup>& checkups) {
  std::vector<std::string> archs;
  for (const Checkup& checkup : checkups) {
    std::vector<std::string> parts;
    parts.reserve(checkup.trials.size());
    for (const Trial& trial : checkup.trials) {
      parts.push_back(fmt::format(R"("{}":{{"status":"{}","detail":{},"remedy":{}}})", trial.part,
                                  kOutcomeNames[trial.outcome], JsonString(trial.detail),
                                  trial.remedy.empty() ? "null" : JsonString(trial.remedy)));
    }
    archs.push_back(fmt::format(R"("{}":{{{}}})", checkup.arch, absl::StrJoin(parts, ",")));
  }
  return fmt::format("{{\"architectures\":{{{}}}}}\n", absl::StrJoin(archs, ","));
}

}  // namespace truestack
