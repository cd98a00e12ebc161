#include <fmt/format.h>

#include <algorithm>

#include "bench/size/advice.h"
#include "bench/size/size_chart.h"
#include "bench/size/size_output.h"
#include "golden/check/grade/percent.h"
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
    cells.insert(cells.end(), {"?", "?", "?", "?", "unknown"});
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

// The recording's own call-graph mode and dump size come first.
std::string Table(const SizeReport& report) {
  std::vector<Cells> table = {{"call graph", "mask", "sample bytes", "each", "over", "file",
                               "zstd each", "over", "file", "depth", "callers", "gained",
                               "complete", report.has_truth ? "exact" : "agree"}};
  if (report.has_truth) table.front().emplace_back("untrue");
  if (report.has_weights) table.front().emplace_back("weighted");
  const auto add = [&](const SizeRows& rows) {
    for (const SizeRow& row : rows) table.push_back(CellsOf(report, row, rows.front()));
  };
  add(report.own_rows());
  if (report.by_dump.size() > 1) table.emplace_back();
  for (const SizeRows& rows : report.by_dump) {
    if (&rows != &report.own_rows()) add(rows);
  }
  return Aligned(table);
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

}  // namespace

std::string SizeText(const SizeReport& report) {
  const Advice advice = Advise(report);
  std::string text = Heading(report) + '\n' + Table(report);
  text +=
      "\n`callers` counts the stacks with the leaf caller's right address, not an inferred frame.\n"
      "`over` and `gained` are against the mask none.\nA row has ? and unknown where the recording "
      "lacks its registers or bytes.\n";
  if (report.is_compression_estimated)
    text += "Past the first 16 MiB, the zstd figures are scaled from an eighth of the samples.\n";
  if (const std::string chart = SizeChart(report, *advice.row); !chart.empty())
    text += '\n' + chart;
  text += '\n';
  for (const std::string& note : advice.notes) text += note + '\n';
  if (advice.row != &report.recorded()) {
    text +=
        fmt::format("The cheapest capture that keeps the accuracy takes {:.1f}% of the bytes:\n",
                    100 * Ratio(advice.row->plain.samples, report.recorded().plain.samples));
  } else if (report.has_call_graph) {
    text += "No cheaper capture is known to keep the accuracy:\n";
  }
  return text + "  " + advice.command + '\n';
}

}  // namespace truestack
