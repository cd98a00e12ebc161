#include "unwind/symbols/symbol_lists.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_replace.h"

namespace truestack {
namespace {

// A list with other line ends is parsed whole, so it shows what the parts must give.
TEST(Kallsyms, NamesTheSameWhetherOrNotItIsReadInParts) {
  std::mt19937 random(1);
  constexpr uint64_t kStart = 0xffff'ffff'8100'0000;
  std::string text;
  uint64_t address = kStart;
  for (int line = 0; line < 3000; ++line) {
    address += random() % 3 * 8;
    // Modules come last, in no order. A long run of mapping symbols leaves a part with no name.
    const uint64_t shown = line < 2800 ? address : kStart + random() % 30'000;
    const char* lead = line > 1000 && line < 1400 ? "$" : "";
    text += fmt::format("{:x} {} {}symbol_{}\n", shown, "tTd"[random() % 3], lead, line);
  }
  const Kallsyms in_parts(text);
  const Kallsyms whole(absl::StrReplaceAll(text, {{"\n", "\r\n"}}));
  int named = 0;
  for (uint64_t at = kStart - 8; at < kStart + 31'000; at += 3) {
    const FrameName found = in_parts.Find(at).value_or(FrameName());
    const FrameName expected = whole.Find(at).value_or(FrameName());
    ASSERT_EQ(found.symbol, expected.symbol) << at - kStart;
    ASSERT_EQ(found.offset, expected.offset);
    named += found.symbol.empty() ? 0 : 1;
  }
  EXPECT_GT(named, 5000);
  EXPECT_EQ(in_parts.AddressOf("symbol_1"), whole.AddressOf("symbol_1"));
  EXPECT_FALSE(in_parts.AddressOf("symbol_"));
}

}  // namespace
}  // namespace truestack
