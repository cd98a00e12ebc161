#include "bench/speed/saved_run.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "unwind/io/output_file.h"

namespace truestack::bench {
namespace {

TEST(SavedRun, OfVersion1ComparesWithNewFigures) {
  const SavedRun saved = SavedRun::Read("bench/speed/testdata/version1.json").value();
  EXPECT_EQ(saved.Compare("script/folded", {{"cat s", 0.05}, {"new", 12345.6}, {"ratio", 3}}),
            "  cat s                         0.05      0.05     +0%\n"
            "  new                          12346\n"
            "  ratio                            3         4    -25%\n");
}

TEST(SavedRun, ComesBackAsWritten) {
  const std::string path = testing::TempDir() + "/run.json";
  const SavedRun run = {"2 CPUs", {{"a/b", {{"x", 1.25}, {"y", 2e6}}}}};
  ASSERT_TRUE(run.Write(path).ok());
  EXPECT_EQ(SavedRun::Read(path)->benchmarks, run.benchmarks);
  EXPECT_EQ(SavedRun::Read(path)->machine, run.machine);
}

TEST(SavedRun, IsRefusedIfDamagedOrNewer) {
  const std::string path = testing::TempDir() + "/bad.json";
  for (const char* text : {"", "[]", R"({"format": "truestack-benchmarks", "version": 2})",
                           R"({"format": "truestack-benchmarks", "version": 1, "machine": "",
                               "benchmarks": {"a": {"b": "c"}}})"}) {
    ASSERT_TRUE(WriteWholeFile(path, text).ok());
    EXPECT_THAT(SavedRun::Read(path).status().ToString(), testing::HasSubstr("not a saved run"));
  }
}

}  // namespace
}  // namespace truestack::bench
