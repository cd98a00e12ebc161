#include "unwind/output/time_ranges.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace truestack {
namespace {

using TextPair = std::pair<std::string, std::string>;

TextPair SplitAt(absl::string_view text, char separator) {
  return absl::StrSplit(text, absl::MaxSplits(separator, 1));
}

// A double would lose the nanoseconds of a clock that counts from 1970.
std::optional<uint64_t> ParseSeconds(const std::string& text, uint64_t if_empty) {
  constexpr size_t kDecimals = 9;
  if (text.empty()) return if_empty;
  const auto [whole, fraction] = SplitAt(text, '.');
  if (text == "." || fraction.size() > kDecimals) return std::nullopt;
  const std::string digits = whole + fraction + std::string(kDecimals - fraction.size(), '0');
  uint64_t time = 0;
  if (!std::ranges::all_of(digits, absl::ascii_isdigit) || !absl::SimpleAtoi(digits, &time))
    return std::nullopt;
  return time;
}

std::optional<std::pair<uint64_t, uint64_t>> ParseRange(absl::string_view text) {
  if (!absl::StrContains(text, ',')) return std::nullopt;
  const auto [start_text, stop_text] = SplitAt(text, ',');
  const std::optional<uint64_t> start = ParseSeconds(start_text, 0);
  const std::optional<uint64_t> stop = ParseSeconds(stop_text, 0);
  // As in perf, a stop of 0 is none.
  if (!start || !stop || (*stop != 0 && *stop < *start)) return std::nullopt;
  return std::pair(*start, *stop == 0 ? UINT64_MAX : *stop);
}

bool ParsePercent(absl::string_view text, double& percent) {
  return absl::ConsumeSuffix(&text, "%") && absl::SimpleAtod(text, &percent);
}

std::optional<std::pair<double, double>> ParseShare(absl::string_view text) {
  double start = 0;
  double stop = 0;
  if (absl::StrContains(text, '-')) {
    const auto [from, to] = SplitAt(text, '-');
    if (!ParsePercent(from, start) || !ParsePercent(to, stop)) return std::nullopt;
  } else {
    const auto [size_text, number_text] = SplitAt(text, '/');
    double size = 0;
    uint32_t number = 1;
    if (!ParsePercent(size_text, size) ||
        (absl::StrContains(text, '/') && !absl::SimpleAtoi(number_text, &number))) {
      return std::nullopt;
    }
    start = size * (number - 1.0);
    stop = size * number;
  }
  if (!(start >= 0 && start < stop && stop <= 100)) return std::nullopt;
  return std::pair(start, stop);
}

}  // namespace

absl::StatusOr<TimeRanges> TimeRanges::Parse(const std::string& text) {
  const absl::Status error = absl::InvalidArgumentError(
      "--time '" + text +
      "': expected START,STOP in seconds, or percentages such as 10%/2 or 0%-10%, from early to "
      "late");
  TimeRanges result;
  if (absl::StrContains(text, '%')) {
    for (const absl::string_view part : absl::StrSplit(text, ',')) {
      const auto share = ParseShare(part);
      if (!share) return error;
      result.shares_.push_back(*share);
    }
    return result;
  }
  for (const absl::string_view part : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const auto range = ParseRange(part);
    if (!range) return error;
    result.ranges_.push_back(*range);
  }
  if (result.ranges_.empty()) return error;
  return result;
}

void TimeRanges::Place(uint64_t first, uint64_t last) {
  const auto length = static_cast<double>(last - first);
  const auto time_at = [&](double percent) {
    const double offset = std::round(length * (percent / 100));
    return offset >= length ? last : first + static_cast<uint64_t>(offset);
  };
  ranges_.clear();
  for (const auto& [from, to] : shares_) {
    const uint64_t start = time_at(from);
    const uint64_t stop = time_at(to);
    // Neighbouring slices share no sample, and the last one has the last sample.
    ranges_.emplace_back(start, stop > start && stop != last ? stop - 1 : stop);
  }
}

bool TimeRanges::Contains(uint64_t time) const {
  return std::ranges::any_of(
      ranges_, [&](const auto& range) { return time >= range.first && time <= range.second; });
}

}  // namespace truestack
