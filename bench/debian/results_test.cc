#include "bench/debian/results.h"

#include <gmock/gmock.h>

namespace truestack {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Of 10,000 sites, `count` have the verdict and the rest are exact and complete.
Score ScoreWith(const std::string& arch, Verdict verdict, uint64_t count) {
  Score score = {.arch = arch, .capture = std::string(kWholeStack)};
  score.samples.Add(Verdict::kExact, 10000 - count);
  score.samples.Add(verdict, count);
  score.exact_and_complete = score.samples.exact();
  return score;
}

TEST(Targets, ExactShareIsMetAtItsLimitAndMissedBeyond) {
  for (const auto& [arch, limit] :
       {std::pair{"x86_64", 10}, {"i686", 10}, {"aarch64", 10}, {"armv7", 300}}) {
    EXPECT_THAT(MissedTargets(ScoreWith(arch, Verdict::kCut, limit)), IsEmpty());
    EXPECT_THAT(MissedTargets(ScoreWith(arch, Verdict::kCut, limit + 1)),
                ElementsAre(HasSubstr("are exact")));
  }
}

TEST(Targets, WrongAndSilentShareOneLimit) {
  for (const auto& [arch, limit] :
       {std::pair{"x86_64", 1}, {"i686", 1}, {"aarch64", 1}, {"armv7", 0}}) {
    Score score = ScoreWith(arch, Verdict::kWrong, limit);
    EXPECT_THAT(MissedTargets(score), IsEmpty());
    score.samples.Add(Verdict::kSilent);
    EXPECT_THAT(MissedTargets(score), ElementsAre(HasSubstr("wrong or silent")));
  }
}

TEST(Targets, ExactStacksMustSayThatTheyAreComplete) {
  Score score = ScoreWith("i686", Verdict::kCut, 0);
  score.exact_and_complete = 9900;
  EXPECT_THAT(MissedTargets(score), IsEmpty());
  --score.exact_and_complete;
  EXPECT_THAT(MissedTargets(score), ElementsAre(HasSubstr("complete")));
}

TEST(Targets, OtherRuntimesHaveTheirOwn) {
  for (const auto& [arch, runtime, limit] : {std::tuple{"i686", Runtime::kGo, 50},
                                             {"armv7", Runtime::kMusl, 200},
                                             {"armv7", Runtime::kNode, 500}}) {
    EXPECT_THAT(MissedTargets(ScoreWith(arch, Verdict::kCut, limit), runtime), IsEmpty());
    EXPECT_THAT(MissedTargets(ScoreWith(arch, Verdict::kCut, limit + 1), runtime),
                ElementsAre(HasSubstr("are exact")));
  }
}

TEST(Targets, FewSitesMayBeUngraded) {
  EXPECT_THAT(MissedTargets(ScoreWith("i686", Verdict::kUngraded, 100)), IsEmpty());
  EXPECT_THAT(MissedTargets(ScoreWith("i686", Verdict::kUngraded, 101)),
              ElementsAre(HasSubstr("ungraded")));
}

TEST(Targets, NoSitesIsAMiss) {
  EXPECT_THAT(MissedTargets({.arch = "i686"}), ElementsAre(HasSubstr("no site")));
}

TEST(Results, JudgesEachArchitectureOnItsWholeStackTotal) {
  Results results;
  results.Add("a", ScoreWith("i686", Verdict::kCut, 20), {});
  results.Add("b", ScoreWith("i686", Verdict::kCut, 0), {});
  results.Add("a", ScoreWith("x86_64", Verdict::kCut, 11), {});
  Score short_dump = ScoreWith("i686", Verdict::kCut, 5000);
  short_dump.capture = "dwarf,8192";
  results.Add("a", short_dump, {});
  EXPECT_THAT(results.Misses(), ElementsAre(HasSubstr("x86_64: 9989 of 10000")));
}

TEST(Results, AddsUpProgramsAndModulesAndRoundsDown) {
  Score score = ScoreWith("armv7", Verdict::kGap, 100);
  score.weighted.Add(Verdict::kExact, 2);
  score.weighted.Add(Verdict::kGap, 1);
  score.right_callers = 9950;
  Results results;
  results.Add("a", score, {{"/lib/libc.so", score.samples}});
  results.Add("b", score, {{"/lib/libc.so", score.samples}});
  EXPECT_THAT(
      results.Format(),
      ContainsRegex("armv7 +all +20000 +99.000% +200 +0 +0 +0 +66.666% +99.500% +100.000%"));
  EXPECT_THAT(results.Format(), ContainsRegex("armv7 +libc.so +20000 +100.000% +99.000% +200"));
}

}  // namespace
}  // namespace truestack
