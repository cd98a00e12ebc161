#include "bench/debian/peer_results.h"

#include <gmock/gmock.h>

namespace truestack {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

UnwinderResult Result(const std::string& name, const std::string& arch, int exact, int wrong) {
  UnwinderResult result = {{.version = "1.2.3"}, name, {.arch = arch}};
  result.score.samples.Add(Verdict::kExact, exact);
  result.score.samples.Add(Verdict::kWrong, wrong);
  result.score.at_calls.Add(Verdict::kExact);
  return result;
}

TEST(PeerResults, ATableAddsUpAGroupsProgramsAndTheChartAllGroups) {
  PeerResults results;
  results.Add("a", Result("perf@newest", "i686", 10, 0));
  results.Add("a", Result("perf@newest", "i686", 5, 5));
  results.Add("b", Result("perf@newest", "i686", 5, 15));
  EXPECT_THAT(results.Format(),
              ContainsRegex("i686 +perf@newest +1.2.3 +20 +75.00% +0 +0 +5 +0 +100.00%\n\n== b"));
  EXPECT_THAT(results.Chart(), HasSubstr(">perf 1.2<"));
  EXPECT_THAT(results.Chart(), HasSubstr(">50.0%<"));
}

TEST(PeerResults, APeerMustNotBeatTheEngineInItsOwnCell) {
  PeerResults results;
  results.Add("a", Result("engine", "i686", 10, 0));
  results.Add("a", Result("libgcc", "i686", 10, 0));
  results.Add("a", Result("libgcc", "armv7", 20, 0));
  EXPECT_THAT(results.Misses(), IsEmpty());
  results.Add("a", Result("engine", "armv7", 19, 1));
  EXPECT_THAT(results.Misses(),
              ElementsAre("a, libgcc on armv7: it is exact at 20 sites, and the engine at 19"));
}

TEST(PeerResults, TheEngineAloneIsAMiss) {
  PeerResults results;
  results.Add("a", Result("engine", "riscv64", 10, 0));
  EXPECT_THAT(results.Misses(), ElementsAre(HasSubstr("No peer")));
}

TEST(PeerResults, OneHangIsNotedAndManyAreAMiss) {
  PeerResults results;
  UnwinderResult hung = Result("libdw", "i686", 100, 0);
  hung.status = UnwinderStatus::kHung;
  hung.message = "at sample 7";
  hung.unanswered = 1;
  results.Add("a", hung);
  EXPECT_THAT(results.Format(), HasSubstr("libdw on i686 hung at sample 7.\n"));
  EXPECT_THAT(results.Misses(), IsEmpty());
  hung.unanswered = 2;
  results.Add("a", hung);
  EXPECT_THAT(results.Misses(), ElementsAre(HasSubstr("hung")));
}

TEST(PeerResults, APeerThatIsNotFetchedIsAMissAndOneThatHasNoBuildIsNot) {
  PeerResults results;
  UnwinderResult absent = {
      {.status = UnwinderStatus::kNotInstalled, .message = "fetch it"}, "absl", {.arch = "i686"}};
  results.Add("a", absent);
  absent.name = "framehop";
  absent.has_no_build = true;
  results.Add("a", absent);
  EXPECT_THAT(results.Misses(), ElementsAre("a, absl on i686: not-installed: fetch it"));
  EXPECT_THAT(results.Chart(), Not(HasSubstr("absl")));
}

}  // namespace
}  // namespace truestack
