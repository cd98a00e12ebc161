// Reads the real recordings under the directory that TRUESTACK_CORPUS names.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "unwind/io/regular_file.h"
#include "unwind/perf_data/testing/test_reading.h"

namespace truestack::perf {
namespace {

using testing::ContainsRegex;

void ExpectSamples(const std::string& path, size_t samples) {
  SCOPED_TRACE(path);
  const Reading reading = ReadPath(path);
  EXPECT_EQ(reading.error, "");
  EXPECT_EQ(reading.sample_ips.size(), samples);
  EXPECT_THAT(reading.warnings, testing::Each(ContainsRegex(": (skipped|samples lost) ")));
  EXPECT_THAT(reading.warnings,
              testing::Each(testing::Not(ContainsRegex("unknown type|undeclared"))));
  for (const Event& event : reading.header.events)
    EXPECT_THAT(event.name, testing::Not(ContainsRegex("^$|^unknown")));

  const auto file = MappedFile::Open(path).value();
  EXPECT_EQ(ReadThroughPipe(AsText(file->bytes())).sample_ips, reading.sample_ips);
}

class Corpus : public testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Folders, Corpus, testing::Values("perf-data", "real-kernel"));

TEST_P(Corpus, EveryFileHasTheManifestsSampleCount) {
  const char* root = std::getenv("TRUESTACK_CORPUS");
  if (root == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  for (const auto& [path, samples] : ReadManifest(std::filesystem::path(root) / GetParam()))
    ExpectSamples(path, samples);
}

}  // namespace
}  // namespace truestack::perf
