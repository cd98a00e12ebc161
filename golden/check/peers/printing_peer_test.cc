// What a peer prints, through to its verdict.
#include "golden/check/peers/printing_peer.h"

#include <gtest/gtest.h>

#include "golden/check/grade/entrant.h"
#include "golden/check/grade/verdict.h"

namespace truestack {
namespace {

// Against the truth 1, 2, 3, 4, 5. A frame is a digit, or `?` for a null address, and `+` before it
// marks it as after a gap.
Verdict GradeOf(std::string_view frames, const std::string& keys) {
  std::string list;
  bool after_gap = false;
  for (const char letter : frames) {
    if (letter != '+') {
      list += list.empty() ? R"({"address":)" : R"(,{"address":)";
      list += letter == '?' ? "null" : std::string{'"', letter, '"'};
      list += after_gap ? R"(,"after_gap":true})" : "}";
    }
    after_gap = letter == '+';
  }
  const AddressSpace space;
  const Task task = {"", nullptr, space, space};
  const perf::Event event;
  PeerStack answer;
  ToPeerStack(ParseJsonLine("{" + keys + R"("frames":[)" + list + "]}").value(), task,
              {.event = &event}, answer);
  const TrueStack truth = {{{1}, {2}, {3}, {4}, {5}}};
  Stack stack;
  ResolvePeerStack(answer, task, truth, stack);
  return Grade(truth, stack);
}

const std::string kComplete = R"("complete":true,)";
const std::string kIncomplete = R"("complete":false,)";

TEST(JsonPeer, IsNeverSilentIfItSaysNothingOfWhatIsMissing) {
  EXPECT_EQ(GradeOf("12", ""), Verdict::kCut);
  EXPECT_EQ(GradeOf("135", ""), Verdict::kGap);
  EXPECT_EQ(GradeOf("135", R"("complete":null,)"), Verdict::kGap);
  EXPECT_EQ(GradeOf("153", ""), Verdict::kWrong);
}

TEST(JsonPeer, MustSayWhereEachGapIs) {
  EXPECT_EQ(GradeOf("12", kIncomplete), Verdict::kCut);
  EXPECT_EQ(GradeOf("134", kIncomplete), Verdict::kSilent);
  EXPECT_EQ(GradeOf("1+34", kIncomplete), Verdict::kGap);
  EXPECT_EQ(GradeOf("13+4", kIncomplete), Verdict::kSilent);
  EXPECT_EQ(GradeOf("1+35", ""), Verdict::kSilent);
  EXPECT_EQ(GradeOf("1+345", kComplete), Verdict::kGap);
  EXPECT_EQ(GradeOf("1+34", kComplete), Verdict::kSilent);
}

TEST(JsonPeer, AdmitsAFrameThatHasANullAddress) {
  EXPECT_EQ(GradeOf("1?345", kComplete), Verdict::kGap);
  EXPECT_EQ(GradeOf("1?35", kComplete), Verdict::kSilent);
  EXPECT_EQ(GradeOf("1234?", kComplete), Verdict::kCut);
}

TEST(JsonPeer, KeepsTheGapBeforeAFrameThatIsLeftOut) {
  EXPECT_EQ(GradeOf("1+0345", kComplete), Verdict::kGap);
}

TEST(JsonPeer, IsRefusedIfAGapIsNoBoolean) {
  EXPECT_EQ(ParseJsonLine(R"({"frames":[{"address":"1","after_gap":1}]})").status().message(),
            R"("after_gap" is not true or false)");
}

}  // namespace
}  // namespace truestack
