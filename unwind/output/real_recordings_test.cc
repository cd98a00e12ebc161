// `script` and `info` on what real kernels wrote, under the directory that TRUESTACK_CORPUS names.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"

namespace truestack {
namespace {

using testing::Contains;

uint64_t SumOfPeriods(const std::vector<std::string>& objects) {
  uint64_t sum = 0;
  for (const std::string& line : objects) {
    const auto sample = nlohmann::json::parse(line);
    if (!sample.contains("counts")) {
      sum += std::max<uint64_t>(sample.at("period").get<uint64_t>(), 1);
      continue;
    }
    for (const auto& count : sample.at("counts")) sum += count.at("period").get<uint64_t>();
  }
  return sum;
}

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
    const std::vector<std::string> objects =
        PrintScript(path, {{.search = search}, ScriptFormat::kJsonLines}).Lines();
    EXPECT_EQ(objects.size(), samples);
    size_t headings = 0;
    for (const std::string& line : PrintScript(path, {{.search = search}}).Lines())
      headings += line[0] != '\t';
    EXPECT_EQ(headings, samples);
    uint64_t folded = 0;
    for (const std::string& line :
         PrintScript(path, {{.search = search}, ScriptFormat::kFolded}).Lines())
      folded += std::stoull(line.substr(line.rfind(' ')));
    EXPECT_EQ(folded, SumOfPeriods(objects));
  }
}

}  // namespace
}  // namespace truestack
