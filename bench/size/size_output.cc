#include "bench/size/size_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "golden/check/grade/score.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

using Cells = std::vector<std::string>;

void AddBytes(const RecordedBytes& bytes, const RecordedBytes& none, uint64_t samples,
              Cells& cells) {
  cells.push_back(fmt::format("{:.1f}", Ratio(bytes.samples, samples)));
  cells.push_back(fmt::format("{:+.1f}%", 100 * Overhead(bytes.samples, none.samples)));
  cells.push_back(std::to_string(bytes.file));
}

Cells CellsOf(const SizeReport& report, const SizeRow& row, const SizeRow& none) {
  Cells cells = {report.CallGraphOf(row), Printable(row.mask), std::to_string(row.plain.samples)};
  AddBytes(row.plain, none.plain, report.samples, cells);
  if (row.compressed && none.compressed) {
    AddBytes(*row.compressed, *none.compressed, report.samples, cells);
  } else {
    cells.insert(cells.end(), 3, "?");
  }
  if (!row.accuracy) {
    cells.insert(cells.end(), 5, "?");
    return cells;
  }
  const Accuracy& accuracy = *row.accuracy;
  cells.insert(cells.end(), {fmt::format("{:.2f}", Ratio(accuracy.frames, accuracy.stacks)),
                             std::to_string(accuracy.leaf_callers),
                             accuracy.recovered ? fmt::format("+{}", *accuracy.recovered) : "?",
                             Percent(accuracy.complete, accuracy.stacks),
                             Percent(accuracy.exact, accuracy.stacks)});
  if (report.has_truth) cells.push_back(std::to_string(accuracy.untrue));
  if (report.has_weights)
    cells.push_back(Percent(accuracy.weighted_exact, accuracy.weighted_stacks));
  return cells;
}

std::string Aligned(const std::vector<Cells>& table) {
  constexpr size_t kNameColumns = 2;
  std::vector<size_t> widths(table.front().size());
  for (const Cells& cells : table) {
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text;
  for (const Cells& cells : table) {
    for (size_t i = 0; i < cells.size(); ++i) {
      text += i < kNameColumns ? fmt::format("{:<{}} ", cells[i], widths[i])
                               : fmt::format(" {:>{}}", cells[i], widths[i]);
    }
    text += '\n';
  }
  return text;
}

// A row of unknown accuracy helps nobody choose, unless it was asked for.
bool IsShown(const SizeReport& report, const SizeRow& row) {
  return row.accuracy || row.dump == report.recorded().dump ||
         report.asked_dumps.contains(row.dump);
}

std::string UnknownsText(const SizeReport& report) {
  size_t shown = 0;
  size_t left_out = 0;
  for (const SizeRows& rows : report.by_dump) {
    for (const SizeRow& row : rows) {
      if (!row.accuracy || !row.compressed) ++(IsShown(report, row) ? shown : left_out);
    }
  }
  std::string text;
  if (shown > 0) text += "A row has ? where the recording lacks its registers or bytes.\n";
  if (left_out > 0)
    text += fmt::format(
        "--json has the sizes of {} more captures, whose stacks this recording cannot show.\n",
        left_out);
  return text;
}

// The recording's own call-graph mode and dump size come first.
std::string Table(const SizeReport& report) {
  std::vector<Cells> table = {{"call graph", "mask", "sample bytes", "each", "over", "file",
                               "zstd each", "over", "file", "depth", "callers", "gained",
                               "complete", report.has_truth ? "exact" : "agree"}};
  if (report.has_truth) table.front().emplace_back("untrue");
  if (report.has_weights) table.front().emplace_back("weighted");
  const auto add = [&](const SizeRows& rows) {
    for (const SizeRow& row : rows) {
      if (IsShown(report, row)) table.push_back(CellsOf(report, row, rows.front()));
    }
  };
  add(report.own_rows());
  table.emplace_back();
  for (const SizeRows& rows : report.by_dump) {
    if (&rows != &report.own_rows()) add(rows);
  }
  if (table.back().empty()) table.pop_back();
  return Aligned(table);
}

// Negative if perf cannot be asked for the recording's own capture.
int64_t BytesSaved(const SizeReport& report, const CaptureAdvice& advice) {
  return static_cast<int64_t>(report.recorded().plain.samples - advice.row->plain.samples);
}

std::string Answer(const SizeReport& report, const CaptureAdvice& advice) {
  const uint64_t now = report.recorded().plain.samples;
  const int64_t saved = BytesSaved(report, advice);
  std::string text = advice.command + '\n';
  if (saved > 0) {
    text += fmt::format(
        "That is the cheapest capture that keeps the stacks. It saves {} of {} sample bytes "
        "({:.1f}%).\n",
        saved, now, 100 * Ratio(saved, now));
  } else if (report.has_call_graph) {
    text += "No cheaper capture is known to keep the stacks, so no bytes are saved.\n";
  }
  if (report.has_call_graph) {
    text += report.unwinder == "engine"
                ? "This holds for truestack's engine. Another unwinder may need more: try "
                  "--unwinder perf.\n"
                : fmt::format("This holds for the unwinder {}.\n", Printable(report.unwinder));
  }
  for (const std::string& note : advice.notes) text += note + '\n';
  return text;
}

std::string Heading(const SizeReport& report) {
  std::string text = fmt::format(
      "{} samples on {}, {} of them with user state. Call graph: {}. Registers: {}.\n"
      "Stacks are from {}, and are compared with {}.\n",
      report.samples, report.arch.empty() ? "an unnamed architecture" : Printable(report.arch),
      report.samples_with_user_state, report.CallGraphOf(report.recorded()),
      report.masks.Spell(report.recorded().registers),
      report.unwinder == "engine" ? "the engine" : Printable(report.unwinder),
      report.has_truth ? "the truth" : "those of that capture, as there is no truth");
  for (const SizeRow& row : report.own_rows()) {
    if (const std::string names = report.masks.Spell(row.registers); names != row.mask)
      text += fmt::format("The mask {} is {} here.\n", Printable(row.mask), names);
  }
  return text;
}

constexpr int kWidth = 64;
constexpr int kSteps = 10;  // Of accuracy. The top line is for 100% alone.

struct Point {
  double bytes;
  uint64_t step;
  char mark;
};

// Initials for the standard masks, and capitals for the rest.
char MarkOf(const Masks& masks, size_t index) {
  const Mask& mask = masks.list[index];
  const bool is_standard =
      mask.is_as_recorded || std::ranges::count(kStandardMasks, mask.name) != 0;
  return is_standard ? mask.name[0] : static_cast<char>('A' + index - kStandardMasks.size());
}

// A later point covers an earlier one.
std::vector<Point> PointsOf(const SizeReport& report, const SizeRow& chosen) {
  std::vector<Point> points;
  const auto add = [&](const SizeRow& row, char mark) {
    if (!row.accuracy) return;
    points.push_back({Ratio(row.plain.samples, report.samples),
                      row.accuracy->exact * kSteps / row.accuracy->stacks, mark});
  };
  for (const SizeRows& rows : report.by_dump) {
    for (size_t mask = rows.size(); mask-- > 0;) add(rows[mask], MarkOf(report.masks, mask));
  }
  add(chosen, '*');
  return points;
}

// Bytes against accuracy. Empty if no row's accuracy is known. `chosen` is one of the rows.
std::string SizeChart(const SizeReport& report, const SizeRow& chosen) {
  const std::vector<Point> points = PointsOf(report, chosen);
  if (points.empty()) return "";
  const auto [least, most] = std::ranges::minmax(points, {}, &Point::bytes);
  const double span = std::log(most.bytes / least.bytes);
  std::vector<std::string> lines(kSteps + 1, std::string(kWidth + 1, ' '));
  for (const Point& point : points) {
    const double along = span == 0 ? 0 : std::log(point.bytes / least.bytes) / span;
    lines[point.step][std::lround(along * kWidth)] = point.mark;
  }

  std::string text = report.has_truth ? "exact\n" : "agree\n";
  for (int step = kSteps; step >= 0; --step) {
    std::string& line = lines[step];
    line.erase(line.find_last_not_of(' ') + 1);
    text += fmt::format("{:4}% |{}{}\n", step * 100 / kSteps, line.empty() ? "" : " ", line);
  }
  constexpr int kTickGap = kWidth / 4;
  std::string axis = "      +-+";
  std::string labels = "        ";
  for (int column = 0; column <= (span == 0 ? 0 : kWidth); column += kTickGap) {
    if (column > 0) axis += std::string(kTickGap - 1, '-') + '+';
    labels += fmt::format("{:<{}.0f}", least.bytes * std::exp(span * column / kWidth), kTickGap);
  }
  labels.erase(labels.find_last_not_of(' ') + 1);
  text += fmt::format("{}\n{}  bytes a sample\n       ", axis, labels);
  for (size_t mask = 0; mask < report.masks.list.size(); ++mask) {
    text +=
        fmt::format(" {} {} ", MarkOf(report.masks, mask), Printable(report.masks.list[mask].name));
  }
  return text + " * the advice\n";
}

using Json = nlohmann::ordered_json;

Json BytesJson(const RecordedBytes& bytes, const RecordedBytes& none, uint64_t samples) {
  return {{"sample_bytes", bytes.samples},
          {"file_bytes", bytes.file},
          {"bytes_per_sample", Ratio(bytes.samples, samples)},
          {"overhead", Overhead(bytes.samples, none.samples)},
          {"file_overhead", Overhead(bytes.file, none.file)}};
}

Json AccuracyJson(const SizeReport& report, const Accuracy& accuracy) {
  Json json = {{"stacks", accuracy.stacks},
               {report.has_truth ? "exact" : "agree", accuracy.exact},
               {"complete", accuracy.complete},
               {"average_depth", Ratio(accuracy.frames, accuracy.stacks)},
               {"leaf_callers", accuracy.leaf_callers},
               {"leaf_callers_recovered", accuracy.recovered ? Json(*accuracy.recovered) : Json()}};
  if (report.has_truth) {
    json["untrue"] = accuracy.untrue;
    json["weighted"] = {{"stacks", accuracy.weighted_stacks}, {"exact", accuracy.weighted_exact}};
  }
  return json;
}

Json RowsJson(const SizeReport& report, const SizeRows& rows) {
  Json masks;
  for (const std::string_view name : kStandardMasks)
    masks[std::string(name)] = {{"sample_bytes", nullptr}};
  const SizeRow& none = rows.front();
  for (const SizeRow& row : rows) {
    Json& json = masks[row.mask] = BytesJson(row.plain, none.plain, report.samples);
    json["call_graph"] = report.CallGraphOf(row);
    json["user_regs"] = report.masks.Spell(row.registers);
    json["compressed"] = row.compressed && none.compressed
                             ? BytesJson(*row.compressed, *none.compressed, report.samples)
                             : Json();
    json["accuracy"] = row.accuracy ? AccuracyJson(report, *row.accuracy) : Json();
  }
  return masks;
}

}  // namespace

std::string SizeText(const SizeReport& report) {
  const CaptureAdvice advice = Advise(report);
  std::string text = Answer(report, advice) + '\n' + Heading(report) + '\n' + Table(report);
  text +=
      "\n`callers` counts the stacks with the leaf caller's right address, not an inferred frame.\n"
      "`over` and `gained` are against the mask none.\n" +
      UnknownsText(report);
  if (report.is_compression_estimated)
    text += "Past the first 16 MiB, the zstd figures are scaled from an eighth of the samples.\n";
  if (const std::string chart = SizeChart(report, *advice.row); !chart.empty())
    text += '\n' + chart;
  return text + "\nRecord with:\n  " + advice.command + '\n';
}

std::string SizeJson(const SizeReport& report) {
  const CaptureAdvice advice = Advise(report);
  Json json = {{"arch", report.arch},
               {"samples", report.samples},
               {"samples_with_user_state", report.samples_with_user_state},
               {"unwinder", report.unwinder},
               {"compared_with", report.has_truth ? "truth" : "fullest capture"},
               {"recorded_mask", report.recorded().mask},
               {"compression_is_estimated", report.is_compression_estimated},
               {"masks", RowsJson(report, report.own_rows())},
               {"dumps", Json::object()},
               {"cheapest",
                {{"mask", advice.row->mask},
                 {"call_graph", report.CallGraphOf(*advice.row)},
                 {"sample_bytes", advice.row->plain.samples},
                 {"bytes_saved", BytesSaved(report, advice)},
                 {"command", advice.command},
                 {"notes", advice.notes}}}};
  for (const SizeRows& rows : report.by_dump) {
    if (rows.front().dump != 0)
      json["dumps"][std::to_string(rows.front().dump)] = RowsJson(report, rows);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace truestack
