// Every reproducer under golden/ is a regression test of the engine.
#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "golden/check/blame/mismatch.h"
#include "golden/check/grade/check.h"
#include "unwind/explain/explain.h"
#include "unwind/io/regular_file.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack {
namespace {

// No engine could do better with these.
const std::set<Cause> kExcuses = {
    Cause::kShortDump,      Cause::kUnreadableStack, Cause::kOtherStack,      Cause::kBelowSp,
    Cause::kNoCallGraph,    Cause::kMissingRegister, Cause::kMissingFile,     Cause::kGeneratedCode,
    Cause::kNoFramePointer, Cause::kSkippedCaller,   Cause::kSwitchingStacks, Cause::kDepthLimit};

void Ignore(const std::string&) {}

std::vector<std::string> Reproducers() {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("golden")) {
    if (entry.path().extension() == ".repro" || entry.path().parent_path() == "golden/reproducers")
      paths.insert(entry.path());
  }
  return {paths.begin(), paths.end()};
}

std::string CaseName(const testing::TestParamInfo<std::string>& info) {
  std::string name = std::filesystem::path(info.param).stem();
  for (char& letter : name)
    letter = std::isalnum(static_cast<unsigned char>(letter)) ? letter : '_';
  return name + "_" + std::to_string(info.index);
}

class Saved : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Reproducers, Saved, testing::ValuesIn(Reproducers()), CaseName);

TEST_P(Saved, IsExactOrLacksWhatItsCaptureLacks) {
  Verdict verdict = Verdict::kWrong;
  std::string stacks;
  const auto observe = [&](const GradedSample& sample) {
    verdict = sample.verdict;
    stacks = DescribeMismatch(sample);
  };
  ExplainOptions files = {{.input = GetParam()}};
  const auto unpacked = UnpackIfReproducer(files.input, files.search, nullptr, Ignore);
  ASSERT_TRUE(unpacked.ok()) << unpacked.status().message();
  const absl::StatusOr<CheckResult> result =
      CheckRecording(files.input, {.search = files.search, .observe = observe}, Ignore);
  ASSERT_TRUE(result.ok()) << result.status().message();
  if (verdict == Verdict::kExact) return;
  ASSERT_TRUE(verdict == Verdict::kCut || verdict == Verdict::kGap) << stacks;
  ASSERT_FALSE(GetParam().ends_with(".exact.repro")) << stacks;
  const Cause cause = Explain(files, Ignore).value().findings.at(0).cause;
  EXPECT_TRUE(kExcuses.contains(cause)) << NameOf(cause) << "\n" << stacks;
}

TEST(Format, EachVersionOpensWhole) {
  for (const auto& [name, version] :
       {std::pair("x86_64_short_dump.repro", 1), std::pair("x86_64_blanked.exact.repro", 2)}) {
    const std::string path = std::string("golden/reproducers/") + name;
    EXPECT_EQ(ReadWholeFile(path).value().at(kReproducerMagic.size()), version);
    const Archive archive = ReadReproducer(path).value();
    EXPECT_TRUE(archive.contains(kTruthEntry));
    EXPECT_EQ(archive.contains(kBlankedEntry), version == 2);
  }
}

}  // namespace
}  // namespace truestack
