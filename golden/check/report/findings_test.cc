#include "golden/check/report/findings.h"

#include <gmock/gmock.h>

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

CheckResult ResultWith(uint64_t exact, uint64_t ungraded, const std::vector<PeerReport>& reports) {
  CheckResult result;
  result.score.samples.Add(Verdict::kExact, exact);
  result.score.samples.Add(Verdict::kUngraded, ungraded);
  for (const PeerReport& report : reports) result.unwinders.push_back({report, "one"});
  return result;
}

std::vector<std::string_view> KindsOf(const CheckResult& result,
                                      std::optional<double> max_ungraded = {}) {
  std::vector<std::string_view> kinds;
  for (const Problem& problem : FindProblems(result, max_ungraded))
    kinds.push_back(NameOf(problem.kind));
  return kinds;
}

TEST(Problems, OverOnePercentUngradedFailsUnlessAllowed) {
  EXPECT_THAT(KindsOf(ResultWith(990, 10, {{}})), IsEmpty());
  EXPECT_THAT(KindsOf(ResultWith(989, 11, {{}})), ElementsAre("ungraded"));
  EXPECT_THAT(KindsOf(ResultWith(989, 11, {{}}), 1.2), IsEmpty());
  EXPECT_THAT(KindsOf(ResultWith(999, 1, {{}}), 0), ElementsAre("ungraded"));
  EXPECT_THAT(KindsOf(ResultWith(0, 5, {{}}), 100), ElementsAre("nothing-graded"));
}

TEST(Problems, AStoredRecordingNeedsEveryFileThatAStackPassesThrough) {
  CheckResult result = ResultWith(1000, 0, {{}});
  for (const bool is_missing : {false, true}) {
    result.unusable_files = {{"/libf.so", is_missing, 1}};
    result.is_stored = false;
    EXPECT_THAT(KindsOf(result), IsEmpty());
    result.is_stored = true;
    EXPECT_THAT(KindsOf(result), ElementsAre("file-unusable"));
    EXPECT_THAT(KindsOf(result, 1), IsEmpty());
  }
}

TEST(Problems, APeerThatDiedLeavesItsSamplesUnchecked) {
  const auto kinds_with = [](UnwinderStatus status, uint64_t unanswered) {
    return KindsOf(ResultWith(1000, 0, {{}, {.status = status, .unanswered = unanswered}}));
  };
  EXPECT_THAT(kinds_with(UnwinderStatus::kCrashed, 10), IsEmpty());
  EXPECT_THAT(kinds_with(UnwinderStatus::kCrashed, 11), ElementsAre("peer-failed"));
  EXPECT_THAT(kinds_with(UnwinderStatus::kHung, 1000), ElementsAre("peer-failed"));
  EXPECT_THAT(kinds_with(UnwinderStatus::kGraded, 1000), IsEmpty()) << "that is its score";
  EXPECT_THAT(kinds_with(UnwinderStatus::kNotInstalled, 0), ElementsAre("unwinder-missing"));
}

}  // namespace
}  // namespace truestack
