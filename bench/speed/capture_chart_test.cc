#include "bench/speed/capture_chart.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace truestack::bench {
namespace {

using testing::HasSubstr;

TEST(CaptureChart, PutsMoreBytesToTheRightAndMoreExactStacksHigher) {
  const SavedRun run = {"",
                        {{"capture/a<b/dwarf", {{"bytes/sample", 12'000}, {"exact %", 100}}},
                         {"capture/a<b/dwarf,512", {{"bytes/sample", 40}, {"exact %", 100}}},
                         {"capture/a<b/fp+lr", {{"bytes/sample", 40}, {"exact %", 0}}},
                         {"frame/a/libdw", {{"ratio", 1}}}}};
  const std::string svg = CaptureChart(run).value();
  // The line joins only the dumps.
  EXPECT_THAT(svg, HasSubstr(R"(points="44.0,28.0 204.0,28.0 ")"));
  EXPECT_THAT(svg, HasSubstr(R"(cx="44.0" cy="153.0" r="4" fill="#d55e00")"));
  EXPECT_THAT(svg, HasSubstr(">a&lt;b<"));
}

TEST(CaptureChart, IsRefusedForARunWithoutCaptures) {
  EXPECT_FALSE(CaptureChart({"", {{"frame/a/libdw", {{"ratio", 1}}}}}).ok());
}

}  // namespace
}  // namespace truestack::bench
