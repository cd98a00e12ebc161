#include "golden/check/report/baseline.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "absl/strings/str_replace.h"

namespace truestack {
namespace {

using testing::HasSubstr;

absl::StatusOr<BaselineFile> Read(const std::string& text) {
  const std::string path = testing::TempDir() + "baseline";
  std::ofstream(path, std::ios::binary) << text;
  return ReadBaseline(path);
}

std::string ErrorOf(const std::string& text) { return std::string(Read(text).status().message()); }

BaselineFile Sample(const std::string& name) {
  return ReadBaseline("golden/check/report/testdata/" + name + ".baseline").value();
}

std::string VersionOne() { return FormatBaseline(Sample("version1").architectures); }

TEST(Baseline, StillReadsVersionTwo) {
  const BaselineFile file = Sample("version2");
  EXPECT_FALSE(file.ends_at_exec);
  ASSERT_EQ(file.architectures.size(), 2);
  EXPECT_EQ(file.architectures[1].arch, "x86_64");
  EXPECT_TRUE(
      file.architectures[0].unwinders.at("tables").functions.contains({"triangle", "triangle"}));
  const std::string text = FormatBaseline({file.architectures[1], file.architectures[0]});
  EXPECT_EQ(text, FormatBaseline(file.architectures));
  EXPECT_THAT(ErrorOf(absl::StrReplaceAll(text, {{"x86_64", "aarch64"}})), HasSubstr("twice"));
  EXPECT_THAT(ErrorOf(absl::StrReplaceAll(text, {{"baseline 2", "baseline 1"}})),
              HasSubstr("twice"));
}

TEST(Baseline, StillReadsVersionOne) {
  EXPECT_TRUE(Sample("version1").ends_at_exec);
  const Baseline baseline = Sample("version1").architectures.at(0);
  EXPECT_EQ(baseline.arch + " " + baseline.capture, "aarch64 dwarf,8192");
  const Baseline::Section& tables = baseline.unwinders.at("tables");
  EXPECT_EQ(tables.functions.at({"[program]", "check_sum"}).samples, (Grades{{0, 2, 0, 0}}));
  EXPECT_EQ(tables.functions.at({"[program]", "triangle"}).samples.missed(), 0U);
  EXPECT_TRUE(tables.causes.contains({{"[program]", "check_sum"}, Reason::kNoTable}));
}

TEST(Baseline, GivesBackAnyNames) {
  std::mt19937 random(1);
  const auto name = [&] {
    std::string text(random() % 6, ' ');
    for (char& c : text) c = random() % 2 == 0 ? " #\\\n\r"[random() % 5] : random();
    return text;
  };
  FunctionScores functions;
  for (int i = 0; i < 2000; ++i) {
    const FunctionKey key = KeyOfFunction("/" + name() + ".so", name());
    const Grades grades = {{1, random() % 2, 0, 0}};
    functions[key] = {grades, grades, {{{key, Reason::kRegister}, 1}}};
  }
  const std::string unwinder = BaselineNames({"cmd:a b\n"})[0];
  const std::string text = FormatBaseline({{"i686", "fp", {{unwinder, SectionOf(functions)}}}});
  ASSERT_EQ(ErrorOf(text), "");
  EXPECT_EQ(FormatBaseline(Read(text)->architectures), text);
  EXPECT_TRUE(Compare(Read(text)->architectures[0].unwinders.at(unwinder), functions).empty());
}

TEST(Baseline, IgnoresWhatAnEditorAdds) {
  const std::string text = VersionOne();
  for (const char* line_end : {"\n", " \r\n", "\r", "\r\r\n"}) {
    const std::string edited =
        "\xef\xbb\xbf" + absl::StrReplaceAll("\n" + text + "\n\n", {{"\n", line_end}});
    EXPECT_EQ(FormatBaseline(Read(edited).value().architectures), text);
  }
  EXPECT_THAT(ErrorOf("truestack baseline 1\r\n\rarch\r\n"), HasSubstr(":3: "));
}

TEST(Baseline, NamesWhatIsWrongWithIt) {
  const std::string text = VersionOne();
  for (size_t size = 0; size + 1 < text.size(); ++size)
    EXPECT_THAT(ErrorOf(text.substr(0, size)), HasSubstr("baseline:")) << size;
  const auto error_with = [&](const char* from, const char* to) {
    return ErrorOf(absl::StrReplaceAll(text, {{from, to}}));
  };
  EXPECT_THAT(error_with("baseline 2", "baseline 3"), HasSubstr("3 needs a newer truestack"));
  EXPECT_THAT(error_with("truestack", "{"), HasSubstr("not a baseline"));
  EXPECT_THAT(error_with("0/2/0/0", "0/-2/0/0"), HasSubstr("counts look like"));
  EXPECT_THAT(error_with("no-table", "luck"), HasSubstr(":7: the baseline is damaged"));
  EXPECT_THAT(error_with("\nend", "\n<<<<<<< HEAD\nend"), HasSubstr("no known kind"));
  EXPECT_THAT(error_with("_start", "triangle"), HasSubstr("given twice"));
  EXPECT_THAT(error_with("_start", "\xff"), HasSubstr("not text"));
  EXPECT_THAT(error_with("arch aarch64", ""), HasSubstr("is missing"));
}

TEST(Baseline, NamesACommandWithoutItsDirectory) {
  EXPECT_THAT(BaselineNames({"engine", "cmd:/a/mine", "cmd:old/x", "cmd:new/x"}),
              testing::ElementsAre("engine", "cmd:mine", "cmd:old/x", "cmd:new/x"));
}

TEST(Baseline, NamesTwoVersionsOfAPeerAlikeUnlessBothRun) {
  EXPECT_THAT(BaselineNames({"perf@newest", "libdw", "libdw@newest", "cmd:a@b"}),
              testing::ElementsAre("perf", "libdw", "libdw@newest", "cmd:a@b"));
}

// Each instruction has one sample, and the function's misses are blamed on `culprit`.
FunctionScores::value_type Function(const std::string& name, Grades grades,
                                    const std::string& culprit = "") {
  FunctionScore score = {grades, grades};
  if (grades.missed() > 0)
    score.culprits[{{"m", culprit.empty() ? name : culprit}, Reason::kNoTable}] = grades.missed();
  return {{"m", name}, score};
}

std::string Changes(const FunctionScores& before, const FunctionScores& after) {
  std::string text;
  for (const FunctionChange& change : Compare(SectionOf(before), after))
    text += std::string(NameOf(change.kind)) + " " + change.key.function + ";";
  return text;
}

TEST(Changes, OneFunctionsGainDoesNotHideAnothersLoss) {
  EXPECT_EQ(Changes({Function("a", {{0, 9}}), Function("b", {{9}})},
                    {Function("a", {{9}}), Function("b", {{8, 1}})}),
            "worse b;better a;");
}

TEST(Changes, AnExactFunctionMustStaySoEvenForAKnownCause) {
  const auto old = Function("old", {{0, 4}});
  EXPECT_EQ(Changes({old, Function("f", {{4}})}, {old, Function("f", {{9, 1}}, "old")}),
            "worse f;");
}

TEST(Changes, AWorseVerdictIsWorse) {
  EXPECT_EQ(Changes({Function("f", {{5, 4}})}, {Function("f", {{8, 0, 1}})}), "worse f;");
  EXPECT_EQ(Changes({Function("f", {{5, 0, 4}})}, {Function("f", {{5, 0, 3, 1}})}), "worse f;");
  EXPECT_EQ(Changes({Function("f", {{5, 0, 0, 4}})}, {Function("f", {{5, 4}})}), "better f;");
}

TEST(Changes, AChangeOfSizeIsNot) {
  EXPECT_EQ(Changes({Function("f", {{0, 4}})}, {Function("f", {{0, 40}})}), "");
  EXPECT_EQ(Changes({Function("f", {{40, 2}})}, {Function("f", {{4, 2}})}), "");
  EXPECT_EQ(Changes({Function("f", {{40, 2}})}, {Function("f", {{41, 4}}, "other")}), "worse f;");
}

TEST(Changes, AKnownCauseMayCoverMoreCodeUnlessItIsAWrongTable) {
  const auto grown = [](const FunctionKey& key, Reason reason, Grades before, Grades after) {
    const std::map<CulpritKey, uint64_t> culprits = {{{key, reason}, 1}};
    return Changes({{key, {before, before, culprits}}}, {{key, {after, after, culprits}}});
  };
  EXPECT_EQ(grown({"m", "f"}, Reason::kNoTable, {{2, 4}}, {{2, 40}}), "");
  EXPECT_EQ(grown({"m", "f"}, Reason::kNoTable, {{2, 4}}, {{1, 40}}), "worse f;");
  EXPECT_EQ(grown({"m", "f"}, Reason::kWrongTable, {{2, 4}}, {{2, 5}}), "worse f;");
  const FunctionKey stripped = {"libc.so", "[unnamed]"};
  EXPECT_EQ(grown(stripped, Reason::kWrongTable, {{900, 100}}, {{895, 120}}), "");
  EXPECT_EQ(grown(stripped, Reason::kWrongTable, {{900, 100}}, {{850, 160}}), "worse [unnamed];");
}

TEST(Changes, TheLoaderCountsOnlyWhereItRanAsBefore) {
  const auto loader = [](Grades grades) {
    return FunctionScores{{{"ld-linux.so", "f"}, Function("f", grades).second}};
  };
  EXPECT_EQ(Changes(loader({{4, 1}}), loader({{3, 2}})), "worse f;");
  EXPECT_EQ(Changes(loader({{4, 1}}), loader({{3, 9}})), "");
  EXPECT_EQ(Changes(loader({{5}}), loader({{4, 1}})), "worse f;");
  EXPECT_EQ(Changes({}, loader({{3, 9}})), "");
}

TEST(Changes, SamplesCountOnlyIfTheFunctionRanAsBefore) {
  const auto with_samples = [](Grades samples) {
    auto function = Function("f", {{3, 1}});
    function.second.samples = samples;
    return FunctionScores{function};
  };
  EXPECT_EQ(Changes(with_samples({{7, 1}}), with_samples({{6, 2}})), "worse f;");
  EXPECT_EQ(Changes(with_samples({{7, 1}}), with_samples({{6, 3}})), "");
}

TEST(Changes, ANewFunctionIsWorseOnlyForANewCause) {
  const auto old = Function("old", {{0, 4}});
  EXPECT_EQ(Changes({old}, {old, Function("f", {{4}})}), "");
  EXPECT_EQ(Changes({old}, {old, Function("f", {{0, 4}}, "old")}), "new f;");
  EXPECT_EQ(Changes({old}, {old, Function("f", {{0, 4}})}), "worse f;");
}

TEST(Changes, ARemovedFunctionExcusesOneNewOne) {
  const auto old = Function("old", {{2, 4}});
  EXPECT_EQ(Changes({old}, {}), "removed old;");
  EXPECT_EQ(Changes({old}, {Function("f", {{1, 3}}), Function("g", {{2, 4}})}),
            "worse f;renamed g;");
  EXPECT_EQ(Changes({old}, {Function("f", {{1, 3}})}), "renamed f;");
  EXPECT_EQ(Changes({old}, {Function("f", {{2, 3, 0, 1}})}), "worse f;removed old;");
}

}  // namespace
}  // namespace truestack
