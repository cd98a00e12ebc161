#include "golden/check/report/scorecard.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "golden/check/grade/percent.h"

namespace truestack {
namespace {

using Row = std::vector<std::string>;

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
  const auto first = std::ranges::find_if(results, &UnwinderResult::has_score);
  for (const UnwinderResult& result : results) {
    if (result.has_score() && result.name == first->name)
      ungraded += result.score.samples[Verdict::kUngraded];
    const std::string who = fmt::format("{} on {}", OneLine(result.name), result.score.arch);
    if (result.status != UnwinderStatus::kGraded)
      notes += fmt::format("{}: {}: {}\n", who, InWords(result.status), OneLine(result.message));
    if (result.unanswered > 0) {
      notes += fmt::format("{}: no answer for {} samples, which count as incomplete.\n", who,
                           result.unanswered);
    }
  }
  if (ungraded > 0) {
    notes += fmt::format(
        "{} more samples are not graded: the recorder is not sure of their stacks.\n", ungraded);
  }
  return notes.empty() ? "" : "\n" + notes;
}

std::string FormatModules(const UnwinderResult& result, bool is_alone) {
  const Score& score = result.score;
  std::vector<Row> rows = {
      WithHeadings({is_alone ? "module" : OneLine(result.name) + ", by module"}, score.by_site)};
  for (const auto& [path, tally] : result.modules)
    rows.push_back(WithCounts({absl::Utf8SafeCHexEscape(path)}, tally));
  return fmt::format(
      "\n{}\n{}The immediate caller is right in {}, and {} of the exact stacks say that they are "
      "complete.\n",
      FormatTable(rows, 1),
      is_alone ? fmt::format("{} instructions ran. ", score.instructions) : "",
      Percent(score.right_callers, score.samples.graded()),
      Percent(score.exact_and_complete, score.samples.exact()));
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

std::string FormatCheck(const CheckResult& result) {
  std::string text = FormatScorecard(result.unwinders);
  const bool is_alone = result.unwinders.size() == 1;
  if (!is_alone) text += fmt::format("\n{} instructions ran.\n", result.score.instructions);
  for (const UnwinderResult& unwinder : result.unwinders) {
    if (unwinder.has_score()) text += FormatModules(unwinder, is_alone);
  }
  return text;
}

}  // namespace truestack
