#include "bench/debian/peer_results.h"

#include <fmt/format.h>

#include <algorithm>

#include "golden/markup/junit.h"

namespace truestack {
namespace {

const UnwinderResult* Find(const std::vector<UnwinderResult>& rows, std::string_view name,
                           std::string_view arch) {
  const auto row = std::ranges::find_if(
      rows, [&](const UnwinderResult& one) { return one.name == name && one.score.arch == arch; });
  return row == rows.end() ? nullptr : &*row;
}

void AddTo(std::vector<UnwinderResult>& rows, const UnwinderResult& result) {
  const UnwinderResult* row = Find(rows, result.name, result.score.arch);
  if (row == nullptr) return rows.push_back(result);
  rows[row - rows.data()].Add(result);
}

void AddOnce(std::vector<std::string>& words, const std::string& word) {
  if (std::ranges::count(words, word) == 0) words.push_back(word);
}

// Without its last part, which differs between Debian's ports: 6.1 for 6.1.187.
std::string ShortVersion(const std::string& version) {
  return version.substr(0, version.find('.', version.find('.') + 1));
}

constexpr int kLabelWidth = 170;
constexpr int kCellWidth = 100;
constexpr int kBarWidth = 92;
constexpr int kRowHeight = 24;
constexpr int kTop = 56;
constexpr const char* kExact = "#a6d3f0";
constexpr const char* kIncomplete = "#e4e4e4";
constexpr const char* kFailed = "#f08a4b";

std::string Box(double x, int y, double width, const char* colour) {
  return fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="18" fill="{}"/>)", x, y,
                     width, colour);
}

std::string Text(int x, int y, std::string_view text, std::string_view attributes = "") {
  return fmt::format(R"(<text x="{}" y="{}"{}>{}</text>)", x, y + 13, attributes, MarkupText(text));
}

std::string Bar(int x, int y, const Tally& tally) {
  const auto width = [&](uint64_t count) {
    return static_cast<double>(kBarWidth * count) / static_cast<double>(tally.graded());
  };
  const double failed = width(tally.wrong() + tally.silent());
  return Box(x, y, kBarWidth, kIncomplete) + Box(x, y, width(tally.exact()), kExact) +
         Box(x + kBarWidth - failed, y, failed, kFailed) +
         Text(x + 4, y, Percent(tally.exact(), tally.graded(), 1));
}

}  // namespace

void PeerResults::Add(const std::string& group, const UnwinderResult& result) {
  if (result.has_no_build) return;
  auto found = std::ranges::find(groups_, group, &decltype(groups_)::value_type::first);
  if (found == groups_.end()) found = groups_.insert(found, {group, {}});
  AddTo(found->second, result);
  AddTo(total_, result);
}

std::string PeerResults::Format() const {
  constexpr std::string_view kRow = "{:<9}{:<24}{:<12}{:>7}{:>9}{:>11}{:>8}{:>8}{:>9}{:>10}\n";
  std::string text;
  for (const auto& [group, rows] : groups_) {
    text += fmt::format("== {} ==\n\n", group);
    text += fmt::format(kRow, "arch", "unwinder", "version", "sites", "exact", "incomplete",
                        "silent", "wrong", "crashes", "at calls");
    for (const UnwinderResult& row : rows) {
      if (!row.has_score()) continue;
      const Score& score = row.score;
      const Tally& sites = score.samples;
      text += fmt::format(kRow, score.arch, row.name, row.version, sites.graded(),
                          Percent(sites.exact(), sites.graded()), sites.incomplete(),
                          sites.silent(), sites.wrong(), score.crashes + score.hangs,
                          Percent(score.at_calls.exact(), score.at_calls.graded()));
    }
    for (const UnwinderResult& row : rows) {
      if (!row.has_score() || row.status == UnwinderStatus::kGraded) continue;
      text += fmt::format("{} on {} {} {}.\n", row.name, row.score.arch, NameOf(row.status),
                          row.message);
    }
    text += "\n";
  }
  return text;
}

std::string PeerResults::Chart() const {
  std::vector<std::string> archs;
  std::vector<std::string> names;
  for (const UnwinderResult& row : total_) AddOnce(archs, row.score.arch);
  // The architecture with the most unwinders has them in their order.
  const auto count_on = [&](const std::string& arch) {
    return std::ranges::count(total_, arch, [](const auto& row) { return row.score.arch; });
  };
  Rows rows = total_;
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const UnwinderResult& row) { return count_on(row.score.arch); });
  std::erase_if(rows, [](const UnwinderResult& row) { return row.score.samples.graded() == 0; });
  for (const UnwinderResult& row : rows) AddOnce(names, row.name);

  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" )"
      R"(font-size="12"><rect width="100%" height="100%" fill="white"/>)"
      "\n",
      kLabelWidth + kCellWidth * std::max<size_t>(archs.size(), 6),
      kTop + kRowHeight * names.size());
  svg += Text(8, 6, "Share of the sites", R"( font-weight="bold")");
  int x = kLabelWidth;
  for (const auto& [colour, meaning] :
       {std::pair(kExact, "exact"), {kIncomplete, "incomplete"}, {kFailed, "wrong or silent"}}) {
    svg += Box(x, 6, 18, colour) + Text(x + 24, 6, meaning);
    x += kCellWidth;
  }
  for (int column = 0; const std::string& arch : archs)
    svg += Text(kLabelWidth + kCellWidth * column++, kTop - 22, arch, R"( font-weight="bold")");
  for (int y = kTop; const std::string& name : names) {
    const std::string version =
        ShortVersion(std::ranges::find(rows, name, &UnwinderResult::name)->version);
    svg += "\n" +
           Text(8, y,
                name == kEngineName ? "truestack" : name.substr(0, name.find('@')) + " " + version);
    for (int column = 0; const std::string& arch : archs) {
      if (const UnwinderResult* row = Find(rows, name, arch))
        svg += Bar(kLabelWidth + kCellWidth * column, y, row->score.samples);
      ++column;
    }
    y += kRowHeight;
  }
  return svg + "\n</svg>\n";
}

std::vector<std::string> PeerResults::Misses() const {
  std::vector<std::string> misses;
  if (std::ranges::all_of(total_, [](const auto& row) { return row.name == kEngineName; }))
    misses.emplace_back("No peer that was named has a build for these architectures");
  for (const auto& [group, rows] : groups_) {
    for (const UnwinderResult& row : rows) {
      const std::string cell = fmt::format("{}, {} on {}", group, row.name, row.score.arch);
      // A crash or a hang is part of a score, unless little else is.
      if (!row.has_score() || (row.status != UnwinderStatus::kGraded &&
                               row.unanswered * 100 > row.score.samples.graded()))
        misses.push_back(fmt::format("{}: {}: {}", cell, NameOf(row.status), row.message));
      const UnwinderResult* engine = Find(rows, kEngineName, row.score.arch);
      if (engine != nullptr && row.score.samples.exact() > engine->score.samples.exact()) {
        misses.push_back(fmt::format("{}: it is exact at {} sites, and the engine at {}", cell,
                                     row.score.samples.exact(), engine->score.samples.exact()));
      }
    }
  }
  return misses;
}

}  // namespace truestack
