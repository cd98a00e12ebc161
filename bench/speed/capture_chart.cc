#include "bench/speed/capture_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_split.h"
#include "golden/markup/junit.h"

namespace truestack::bench {
namespace {

constexpr int kColumns = 4;
constexpr int kPanelWidth = 215;
constexpr int kPanelHeight = 190;
constexpr int kLeft = 44;
constexpr int kTop = 28;
constexpr int kPlotWidth = 160;
constexpr int kPlotHeight = 125;

struct Kind {
  const char* prefix;
  const char* meaning;
  const char* colour;
};
// The first that a name starts with.
constexpr Kind kKinds[] = {{"fp+lr", "fp, LR only", "#d55e00"},
                           {"fp+all", "fp, all registers", "#009e73"},
                           {"fp", "fp", "#000000"},
                           {"", "dwarf, 512 to 8192", "#0072b2"}};
constexpr const Kind* kDumps = std::end(kKinds) - 1;

struct Point {
  double bytes;
  double exact;
  const Kind* kind;
};

double XOf(double bytes) { return kLeft + kPlotWidth * std::log(bytes / 40) / std::log(300); }
double YOf(double percent) { return kTop + kPlotHeight * (1 - percent / 100); }

std::string Label(double x, double y, std::string_view text, std::string_view attributes = "") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}"{}>{}</text>)", x, y, attributes,
                     MarkupText(text));
}

std::string Dot(double x, double y, const Kind& kind) {
  return fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="{}" fill-opacity="0.85"/>)", x,
                     y, kind.colour);
}

std::string Panel(const std::string& arch, std::vector<Point> points) {
  std::string svg = Label(kLeft, kTop - 12, arch, R"( font-weight="bold")");
  for (const int percent : {0, 50, 100}) {
    svg +=
        fmt::format(R"(<path d="M{} {:.1f}h{}" stroke="#ddd"/>)", kLeft, YOf(percent), kPlotWidth);
    svg += Label(kLeft - 6, YOf(percent) + 4, fmt::format("{}%", percent), R"( text-anchor="end")");
  }
  for (const int bytes : {100, 1000, 10'000})
    svg += Label(XOf(bytes), YOf(0) + 18, std::to_string(bytes), R"( text-anchor="middle")");
  std::ranges::sort(points, {}, &Point::bytes);
  svg += R"(<polyline fill="none" stroke="#999" points=")";
  for (const Point& point : points) {
    if (point.kind == kDumps)
      svg += fmt::format("{:.1f},{:.1f} ", XOf(point.bytes), YOf(point.exact));
  }
  svg += R"("/>)";
  for (const Point& point : points) svg += Dot(XOf(point.bytes), YOf(point.exact), *point.kind);
  return svg;
}

std::string Legend() {
  std::string svg = Label(kLeft - 24, kTop - 12, "Exact stacks (up) against") +
                    Label(kLeft - 24, kTop + 4, "bytes in a sample (across)");
  for (int y = kTop + 36; const Kind& kind : kKinds) {
    svg += Dot(kLeft - 18, y - 4, kind) + Label(kLeft - 6, y, kind.meaning);
    y += 20;
  }
  return svg;
}

}  // namespace

absl::StatusOr<std::string> CaptureChart(const SavedRun& run) {
  std::map<std::string, std::vector<Point>> by_arch;
  for (const auto& [name, figures] : run.benchmarks) {
    const std::vector<std::string> parts = absl::StrSplit(name, '/');
    if (parts.size() != 3 || parts[0] != "capture" || !figures.contains("exact %")) continue;
    const Kind* kind = std::ranges::find_if(
        kKinds, [&](const Kind& each) { return parts[2].starts_with(each.prefix); });
    by_arch[parts[1]].push_back({figures.at("bytes/sample"), figures.at("exact %"), kind});
  }
  if (by_arch.empty()) return absl::InvalidArgumentError("--chart: no capture/ benchmark has run");
  std::vector<std::string> panels;
  panels.reserve(by_arch.size() + 1);
  for (const auto& [arch, points] : by_arch) panels.push_back(Panel(arch, points));
  panels.push_back(Legend());

  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" )"
      R"(font-size="12"><rect width="100%" height="100%" fill="white"/>)",
      kColumns * kPanelWidth + 16, (panels.size() + kColumns - 1) / kColumns * kPanelHeight);
  for (size_t index = 0; index < panels.size(); ++index) {
    svg += fmt::format("\n<g transform=\"translate({} {})\">{}</g>", index % kColumns * kPanelWidth,
                       index / kColumns * kPanelHeight, panels[index]);
  }
  return svg + "\n</svg>\n";
}

}  // namespace truestack::bench
