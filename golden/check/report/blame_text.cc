#include "golden/check/report/blame_text.h"

#include <fmt/format.h>

#include "unwind/output/escape.h"

namespace truestack {
namespace {

constexpr size_t kWrongRulesShown = 3;
constexpr size_t kWorseShown = 50;
constexpr size_t kOthersShown = 10;

std::string FileName(std::string_view path) { return Printable(path.substr(path.rfind('/') + 1)); }

std::string Where(const Culprit& culprit, const BlamedInstruction& instruction) {
  if (culprit.start == 0) return fmt::format("{:#x}", instruction.address);
  return fmt::format("{:#x} (+{:#x})", instruction.address, instruction.address - culprit.start);
}

std::string Details(const Culprit& culprit) {
  if (culprit.stack_bytes != 0) return fmt::format(": needs {} bytes\n", culprit.stack_bytes);
  const std::string& note = culprit.instructions.front().note;
  std::string text = note.empty() ? "\n" : fmt::format(": {}\n", Printable(note));
  if (culprit.reason != Reason::kWrongTable) return text;
  const size_t shown = std::min(culprit.instructions.size(), kWrongRulesShown);
  for (size_t i = 0; i < shown; ++i) {
    const BlamedInstruction& instruction = culprit.instructions[i];
    text += fmt::format("{0:18}at {1}: {2}\n{0:20}table:     {3}\n{0:20}execution: {4}\n", "",
                        Where(culprit, instruction), instruction.disassembly,
                        instruction.table_rule, instruction.true_rule);
  }
  if (const size_t more = culprit.instructions.size() - shown; more > 0)
    text += fmt::format("{:18}and at {} more\n", "", more);
  return text;
}

std::string FormatCulprits(const UnwinderFindings& unwinder, size_t rows) {
  const Blame& blame = unwinder.blame;
  std::string text =
      fmt::format("\nThe misses of {}, by cause: capture {}, table {}, unwinder {}.\n",
                  Printable(unwinder.result.name), blame.SamplesOf(BlameCause::kCapture),
                  blame.SamplesOf(BlameCause::kTable), blame.SamplesOf(BlameCause::kUnwinder));
  std::map<std::pair<std::string, Reason>, size_t> seen;
  std::vector<const Culprit*> shown;
  size_t width = std::string_view("module").size();
  for (const Culprit& culprit : blame.culprits) {
    if (seen[{culprit.module, culprit.reason}]++ >= rows) continue;
    shown.push_back(&culprit);
    width = std::max(width, FileName(culprit.module).size());
  }
  if (shown.empty()) return text;

  constexpr std::string_view kRow = "{:>7}  {:>7}  {:21}  {:{}}  {}";
  text += fmt::format(kRow, unwinder.result.score.by_site ? "sites" : "samples", "failed", "cause",
                      "module", width, "function\n");
  for (const Culprit* culprit : shown) {
    std::string cause(NameOf(CauseOf(culprit->reason)));
    if (culprit->reason != Reason::kUnwinder) cause += fmt::format(": {}", NameOf(culprit->reason));
    text += fmt::format(kRow, culprit->samples.total(), culprit->samples.failed(), cause,
                        FileName(culprit->module), width,
                        Printable(culprit->function) + Details(*culprit));
  }
  if (const size_t more = blame.culprits.size() - shown.size(); more > 0)
    text += fmt::format("{} smaller groups are left out; --blame N shows more.\n", more);
  return text;
}

std::string Misses(const FunctionScore& score) {
  if (score.samples.missed() == 0) return "exact";
  const auto& counts = score.samples.counts;
  std::string text;
  for (int level = Grades::kIncomplete; level <= Grades::kWrong; ++level) {
    if (counts[level] == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : " and ", counts[level],
                        std::array{"", "incomplete", "silent", "wrong"}[level]);
  }
  return fmt::format("{} of {}", text, score.samples.total());
}

}  // namespace

std::string FormatBlame(const Findings& findings, size_t rows) {
  std::string text;
  for (const UnwinderFindings& unwinder : findings.unwinders) {
    if (!unwinder.blame.culprits.empty()) text += FormatCulprits(unwinder, rows);
  }
  return text;
}

std::string DescribeScore(const FunctionScore& score) {
  if (score.culprits.empty()) return Misses(score);
  const auto& [key, reason] = std::ranges::max_element(score.culprits, {}, [](const auto& one) {
                                return one.second;
                              })->first;
  return fmt::format("{} ({} in {} {}{})", Misses(score), NameOf(reason), key.module, key.function,
                     score.culprits.size() > 1 ? ", and others" : "");
}

std::string DescribeChange(const FunctionChange& change) {
  const std::string was = !change.before ? "not there"
                          : change.old_name.empty()
                              ? Misses(*change.before)
                              : fmt::format("{}, {}", change.old_name, Misses(*change.before));
  return fmt::format("was {}; is {}", was, change.after ? DescribeScore(*change.after) : "gone");
}

std::string FormatChanges(const Findings& findings) {
  std::string text;
  for (const UnwinderFindings& unwinder : findings.unwinders) {
    if (!unwinder.changes) continue;
    text += fmt::format("\nAgainst the baseline, {} is {}.\n", Printable(unwinder.result.name),
                        unwinder.got_worse() ? "worse" : "no worse");
    std::map<FunctionChange::Kind, size_t> seen;
    const auto limit = [](FunctionChange::Kind kind) {
      return kind == FunctionChange::kWorse ? kWorseShown : kOthersShown;
    };
    for (const FunctionChange& change : *unwinder.changes) {
      if (seen[change.kind]++ >= limit(change.kind)) continue;
      text += fmt::format("  {:7}  {} {}: {}\n", NameOf(change.kind), change.key.module,
                          change.key.function, DescribeChange(change));
    }
    for (const auto& [kind, count] : seen) {
      if (count > limit(kind))
        text +=
            fmt::format("  {:7}  {} more, which --json lists\n", NameOf(kind), count - limit(kind));
    }
  }
  return text;
}

}  // namespace truestack
