// A share as text.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <string>

namespace truestack {

// Rounds down, so that 100% means all. A share of nothing is "-".
inline std::string Percent(uint64_t part, uint64_t whole, int decimals = 2) {
  if (whole == 0) return "-";
  long double scale = 1;
  for (int i = 0; i < decimals; ++i) scale *= 10;
  return fmt::format("{:.{}f}%", std::floor(100 * scale * part / whole) / scale, decimals);
}

}  // namespace truestack
