// The engine and the truth share only leaves, so neither can lean on the other.
#include <gtest/gtest.h>

#include <fstream>
#include <set>
#include <string>

namespace truestack {
namespace {

using Packages = std::set<std::string>;

// Those under `folder` that Bazel finds among the dependencies of `layer`.
Packages Reached(const std::string& layer, const std::string& folder) {
  Packages packages;
  std::ifstream labels("tools/layering/reached_from_" + layer);
  for (std::string label; std::getline(labels, label);) {
    if (label.starts_with(folder)) packages.insert(label.substr(0, label.find(':')));
  }
  return packages;
}

TEST(Layering, TheEngineCannotReachTheTruth) {
  ASSERT_TRUE(Reached("unwind", "//unwind").contains("//unwind/engine/walk"));
  for (const char* folder : {"//generators", "//golden", "//fixtures"})
    EXPECT_EQ(Reached("unwind", folder), Packages());
}

TEST(Layering, TheTruthCannotReachTheEngine) {
  ASSERT_TRUE(Reached("generators", "//generators").contains("//generators/recorder/plugin"));
  EXPECT_EQ(Reached("generators", "//unwind"),
            Packages({"//unwind/arch", "//unwind/elf", "//unwind/io", "//unwind/perf_data",
                      "//unwind/perf_data/read", "//unwind/perf_data/write"}));
  EXPECT_EQ(Reached("generators", "//golden"), Packages());
}

}  // namespace
}  // namespace truestack
