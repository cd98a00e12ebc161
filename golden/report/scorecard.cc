#include "golden/report/scorecard.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"

namespace truestack {
namespace {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

// Rounds down, so that 100% means all.
std::string Percent(uint64_t part, uint64_t whole) {
  if (whole == 0) return "-";
  return fmt::format("{:.2f}%", std::floor(10000.0L * part / whole) / 100);
}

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

Json JsonOf(const Tally& tally) {
  return {{"exact", tally.exact()},      {"incomplete", tally.incomplete()},
          {"silent", tally.silent()},    {"wrong", tally.wrong()},
          {"cut", tally[Verdict::kCut]}, {"gap", tally[Verdict::kGap]}};
}

}  // namespace

std::string FormatScorecard(const std::vector<Score>& scores) {
  std::vector<Row> rows = {WithHeadings({"arch", "capture"}, scores.front().by_site)};
  rows.back().emplace_back("weighted");
  uint64_t ungraded = 0;
  for (const Score& score : scores) {
    rows.push_back(WithCounts({score.arch, score.capture}, score.samples));
    rows.back().push_back(Percent(score.weighted.exact(), score.weighted.graded()));
    ungraded += score.samples[Verdict::kUngraded];
  }
  std::string table = FormatTable(rows, 2);
  if (ungraded == 0) return table;
  return fmt::format(
      "{}\n{} more samples are not graded: the recorder is not sure of their stacks.\n", table,
      ungraded);
}

std::string FormatCheck(const CheckResult& result) {
  const Score& score = result.score;
  std::vector<Row> rows = {WithHeadings({"module"}, score.by_site)};
  for (const auto& [path, tally] : result.modules)
    rows.push_back(WithCounts({absl::Utf8SafeCHexEscape(path)}, tally));
  return fmt::format(
      "{}\n{}\n{} instructions ran. The immediate caller is right in {}, and {} of the exact "
      "stacks say that they are complete.\n",
      FormatScorecard({score}), FormatTable(rows, 1), score.instructions,
      Percent(score.right_callers, score.samples.graded()),
      Percent(score.exact_and_complete, score.samples.exact()));
}

std::string FormatCheckAsJson(const CheckResult& result) {
  const Score& score = result.score;
  Json engine = JsonOf(score.samples);
  engine["exact_and_complete"] = score.exact_and_complete;
  engine["right_callers"] = score.right_callers;
  engine["weighted"] = JsonOf(score.weighted);
  engine["modules"] = Json::object();
  for (const auto& [path, tally] : result.modules) engine["modules"][path] = JsonOf(tally);
  const Json json = {{"arch", score.arch},
                     {"capture", score.capture},
                     {"instructions", score.instructions},
                     {"samples", score.samples.graded()},
                     {"ungraded", score.samples[Verdict::kUngraded]},
                     {"unwinders", {{"engine", engine}}}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace truestack
