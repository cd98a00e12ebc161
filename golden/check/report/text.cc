#include "golden/check/report/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "golden/audit/modules/module_choice.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

using Row = std::vector<std::string>;

constexpr size_t kWrongRulesShown = 3;
constexpr size_t kWorseShown = 50;
constexpr size_t kOthersShown = 10;

// The first `text_columns` are set left, and the numbers after them right.
std::string FormatTable(const std::vector<Row>& rows, size_t text_columns) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += i < text_columns ? fmt::format("{:<{}}", row[i], widths[i])
                               : fmt::format("{:>{}}", row[i], widths[i]);
      text += i + 1 < row.size() ? "  " : "\n";
    }
  }
  return text;
}

Row WithCounts(Row row, const Tally& tally) {
  for (const uint64_t count : {tally.graded(), tally.exact(), tally.incomplete(),
                               tally[Verdict::kGap], tally.silent(), tally.wrong()}) {
    row.push_back(std::to_string(count));
  }
  row.push_back(Percent(tally.exact(), tally.graded()));
  return row;
}

Row WithHeadings(Row row, bool by_site) {
  row.insert(row.end(), {by_site ? "sites" : "samples", "exact", "incomplete", "(gap)", "silent",
                         "wrong", "exact %"});
  return row;
}

// It keeps quotes readable.
std::string OneLine(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return absl::ascii_iscntrl(c); }, ' ');
  return text;
}

std::string InWords(UnwinderStatus status) {
  return absl::StrReplaceAll(std::string(NameOf(status)), {{"-", " "}});
}

bool IsEngine(const UnwinderResult& unwinder) { return unwinder.name == kEngineName; }

// What the table has no room for: ungraded samples, and each peer's trouble.
std::string FormatNotes(const std::vector<UnwinderResult>& results) {
  std::string notes;
  uint64_t ungraded = 0;
  uint64_t refuted = 0;
  const auto first = std::ranges::find_if(results, &UnwinderResult::has_score);
  for (const UnwinderResult& result : results) {
    if (result.has_score() && result.name == first->name) {
      ungraded += result.score.samples[Verdict::kUngraded];
      refuted += result.score.refuted;
    }
    const std::string who = fmt::format("{} on {}", OneLine(result.name), result.score.arch);
    if (result.status != UnwinderStatus::kGraded)
      notes += fmt::format("{}: {}: {}\n", who, InWords(result.status), OneLine(result.message));
    if (const Score& score = result.score; score.first_accident) {
      notes += fmt::format(
          "{}: it crashed at {} samples and hung at {}, first at sample {}. They count as wrong.\n",
          who, score.crashes, score.hangs, *score.first_accident);
    }
    if (result.unanswered > 0) {
      notes += fmt::format("{}: no answer for {} samples, which count as incomplete.\n", who,
                           result.unanswered);
    }
  }
  if (ungraded > 0) {
    notes += fmt::format(
        "{} more samples are not graded: the recorder is not sure of their stacks.\n", ungraded);
  }
  if (refuted > 0)
    notes +=
        fmt::format("In {} of them, a later return went elsewhere than was claimed.\n", refuted);
  return notes.empty() ? "" : "\n" + notes;
}

std::string FormatPrograms(const CheckResult& check, const UnwinderResult& result,
                           const std::string& heading) {
  std::vector<Row> rows = {WithHeadings({heading, "runs"}, result.score.by_site)};
  for (const auto& [name, runs] : check.runs) {
    const auto tally = result.programs.find(name);
    rows.push_back(WithCounts({absl::Utf8SafeCHexEscape(name), std::to_string(runs)},
                              tally == result.programs.end() ? Tally() : tally->second));
  }
  return "\n" + FormatTable(rows, 1);
}

std::string FormatModules(const UnwinderResult& result, const std::string& heading, bool is_alone) {
  const Score& score = result.score;
  std::vector<Row> rows = {WithHeadings({heading}, score.by_site)};
  const Architecture* arch = ArchitectureNamed(score.arch);
  size_t users = 0;
  for (const auto& [path, tally] : result.modules) {
    const bool is_users = arch != nullptr && audit::IsUsersModule(path, *arch);
    rows.insert(is_users ? rows.begin() + ++users : rows.end(),
                WithCounts({absl::Utf8SafeCHexEscape(path)}, tally));
  }
  return fmt::format(
      "\n{}\n{}The immediate caller is right in {}, and {} of the exact stacks say that they are "
      "complete.\n{}",
      FormatTable(rows, 1),
      is_alone ? fmt::format("{} instructions ran. ", score.instructions) : "",
      Percent(score.right_callers, score.samples.graded()),
      Percent(score.exact_and_complete, score.samples.exact()),
      score.at_calls.graded() == 0
          ? ""
          : fmt::format("At the {} sites that a call returns to, {} are exact.\n",
                        score.at_calls.graded(),
                        Percent(score.at_calls.exact(), score.at_calls.graded())));
}

std::string FormatCheck(const Findings& findings) {
  std::vector<UnwinderResult> all;
  uint64_t instructions = 0;
  size_t programs = 0;
  for (const CheckResult* part : findings.result.Architectures()) {
    all.insert(all.end(), part->unwinders.begin(), part->unwinders.end());
    instructions += part->score.instructions;
    programs += part->runs.size();
  }
  std::string text = FormatScorecard(all);
  const bool is_alone = all.size() == 1;
  if (!is_alone) text += fmt::format("\n{} instructions ran.\n", instructions);
  for (const CheckResult* part : findings.result.Architectures()) {
    for (const UnwinderResult& unwinder : part->unwinders) {
      if (!unwinder.has_score()) continue;
      const std::string by = is_alone ? "" : OneLine(findings.NameOf(unwinder)) + ", by ";
      if (programs > 1) text += FormatPrograms(*part, unwinder, by + "program");
      text += FormatModules(unwinder, by + "module", is_alone);
    }
  }
  return text;
}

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

std::string FormatCulprits(const UnwinderFindings& unwinder, const std::string& name, size_t rows) {
  const Blame& blame = unwinder.blame;
  std::string text =
      fmt::format("\nThe misses of {}, by cause: capture {}, table {}, unwinder {}.\n",
                  Printable(name), blame.SamplesOf(BlameCause::kCapture),
                  blame.SamplesOf(BlameCause::kTable), blame.SamplesOf(BlameCause::kUnwinder));
  std::map<std::pair<std::string, Reason>, size_t> seen;
  std::vector<const Culprit*> shown;
  size_t width = std::string_view("module").size();
  for (const Culprit* culprit : blame.InOrderOfInterest()) {
    if (seen[{culprit->module, culprit->reason}]++ >= rows) continue;
    shown.push_back(culprit);
    width = std::max(width, FileName(culprit->module).size());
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
  if (shown.front()->is_users && shown.front()->reason == Reason::kWrongTable)
    text += "`truestack audit` gives the source line of each wrong table, and the fix.\n";
  return text;
}

std::string FormatBlame(const Findings& findings, size_t rows) {
  std::string text;
  for (const UnwinderFindings& unwinder : findings.unwinders) {
    if (!unwinder.blame.culprits.empty())
      text += FormatCulprits(unwinder, findings.NameOf(unwinder.result), rows);
  }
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

std::string FormatChanges(const Findings& findings) {
  std::string text;
  for (const UnwinderFindings& unwinder : findings.unwinders) {
    if (!unwinder.changes) continue;
    text += fmt::format("\nAgainst the baseline, {} is {}.\n",
                        Printable(findings.NameOf(unwinder.result)),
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

std::string FormatEnd(const Findings& findings) {
  std::string text = DescribeGuestEnd(findings.result.guest);
  if (!text.empty()) text += "\n";
  for (const Problem& problem : findings.problems)
    text += fmt::format("Failed: {}.\n", Printable(problem.message));
  return text.empty() ? "" : "\n" + text;
}

}  // namespace

std::string FormatScorecard(const std::vector<UnwinderResult>& results) {
  const bool has_names = !std::ranges::all_of(results, IsEngine);
  Row headings = {"arch", "capture"};
  if (has_names) headings.insert(headings.end(), {"unwinder", "version"});
  std::vector<Row> rows = {WithHeadings(headings, results.front().score.by_site)};
  rows.back().emplace_back("weighted");
  for (const UnwinderResult& result : results) {
    const Score& score = result.score;
    Row row = {score.arch, score.capture};
    if (has_names) {
      row.push_back(OneLine(result.name));
      row.push_back(result.has_score() ? OneLine(result.version) : InWords(result.status));
    }
    if (result.has_score()) {
      row = WithCounts(row, score.samples);
      row.push_back(Percent(score.weighted.exact(), score.weighted.graded()));
    }
    row.resize(rows.front().size(), "-");
    rows.push_back(row);
  }
  return FormatTable(rows, headings.size()) + FormatNotes(results);
}

std::string FormatScorecard(const std::vector<Score>& scores) {
  std::vector<UnwinderResult> results;
  results.reserve(scores.size());
  for (const Score& score : scores) results.push_back({{}, std::string(kEngineName), score});
  return FormatScorecard(results);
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

std::string FormatText(const Findings& findings, size_t blame_rows, const std::string& mismatches) {
  return FormatCheck(findings) + FormatBlame(findings, blame_rows) + mismatches +
         FormatChanges(findings) + FormatEnd(findings);
}

}  // namespace truestack
