// `script` and `info` on what real kernels wrote, under the directory that TRUESTACK_CORPUS names.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "unwind/output/test_script.h"
#include "unwind/perf_data/test_reading.h"

namespace truestack {
namespace {

using testing::Contains;

class Corpus : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Folders, Corpus, testing::Values("perf-data", "real-kernel"));

TEST_P(Corpus, EveryFormatHasTheManifestsSampleCount) {
  const char* root = std::getenv("TRUESTACK_CORPUS");
  if (root == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  for (const auto& [path, samples] : perf::ReadManifest(std::filesystem::path(root) / GetParam())) {
    SCOPED_TRACE(path);
    const FileSearch search = {.symfs = {path.parent_path() / "symfs"}};
    EXPECT_THAT(PrintInfo(path, InfoFormat::kJson, {.search = search}).Lines(),
                Contains("  \"samples\": " + std::to_string(samples) + ","));
    EXPECT_EQ(
        PrintScript(path, {.search = search, .format = ScriptFormat::kJsonLines}).Lines().size(),
        samples);
    size_t headings = 0;
    for (const std::string& line : PrintScript(path, {.search = search}).Lines())
      headings += line[0] != '\t';
    EXPECT_EQ(headings, samples);
    size_t folded = 0;
    for (const std::string& line :
         PrintScript(path, {.search = search, .format = ScriptFormat::kFolded}).Lines())
      folded += std::stoul(line.substr(line.rfind(' ')));
    EXPECT_EQ(folded, samples);
  }
}

}  // namespace
}  // namespace truestack
