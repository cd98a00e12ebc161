#include "generators/truth/guest_end.h"

#include <gmock/gmock.h>

#include <csignal>

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Ending, IsReadAsPeopleTypeIt) {
  for (const char* text : {"SIGSEGV", "SEGV", "sigsegv", "segv"})
    EXPECT_EQ(Ending::Parse(text), (Ending{Ending::kSignal, SIGSEGV})) << text;
  EXPECT_EQ(Ending::Parse("11"), (Ending{Ending::kStatus, 11}));
  for (const char* text : {"", "256", "-1", "SIG", "SIGNOTHING", "1,2"})
    EXPECT_EQ(Ending::Parse(text), std::nullopt) << text;
}

TEST(Ending, IsReadBackFromItsName) {
  std::vector<Ending> endings = {{Ending::kTimeout}, {Ending::kStatus, 0}, {Ending::kStatus, 255}};
  for (uint32_t signal = 1; signal < NSIG; ++signal) endings.push_back({Ending::kSignal, signal});
  for (const Ending& ending : endings) EXPECT_EQ(Ending::Parse(ending.Name()), ending);
}

TEST(GuestEnd, FailsUnlessItIsWhatWasExpected) {
  const std::vector<Ending> endings = {
      {}, {Ending::kStatus, SIGABRT}, {Ending::kSignal, SIGABRT}, {Ending::kTimeout}};
  for (const Ending& ending : endings) {
    EXPECT_EQ(GuestEnd{ending}.failed(), ending != Ending());
    EXPECT_FALSE((GuestEnd{ending, {std::nullopt}}).failed());
    for (const Ending& expected : endings)
      EXPECT_EQ((GuestEnd{ending, {expected}}).failed(), ending != expected);
  }
  EXPECT_FALSE(GuestEnd().failed()) << "an older truth file does not say";
}

TEST(GuestEnd, SaysWhatWasLostEvenIfThatIsAllowed) {
  GuestEnd end = {.ending = Ending(), .expected = {std::nullopt}, .lost_exec = true};
  EXPECT_TRUE(end.failed());
  end.expected.allows_unrecorded = end.left_processes = true;
  EXPECT_FALSE(end.failed());
  EXPECT_THAT(end.Remarks(), ElementsAre(HasSubstr("called exec"), HasSubstr("were killed")));
}

}  // namespace
}  // namespace truestack
