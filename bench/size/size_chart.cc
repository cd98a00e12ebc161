#include "bench/size/size_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "unwind/output/escape.h"

namespace truestack {
namespace {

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

}  // namespace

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
  return text + " * the command below\n";
}

}  // namespace truestack
