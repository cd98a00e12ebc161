#include "generators/random_programs/random_program.h"

#include <gtest/gtest.h>

#include <set>

#include "generators/random_programs/snippets.h"

namespace truestack {
namespace {

// The C++ standard gives the 10,000th output of mt19937_64 for this seed, in [rand.predef].
TEST(Dice, RollsWhatTheStandardFixes) {
  Dice dice(5489);
  for (int roll = 1; roll < 10000; ++roll) dice.Below(2);
  EXPECT_EQ(dice.Below(1000), 9981545732273789042U % 1000);
}

TEST(RandomProgram, DependsOnTheSeedAlone) {
  std::set<std::string> texts;
  for (uint64_t seed = 0; seed < 200; ++seed) texts.insert(RandomProgram(seed % 100));
  EXPECT_EQ(texts.size(), 100);
}

TEST(RandomProgram, FillsEveryHoleAndUsesEveryAttribute) {
  std::string all;
  for (uint64_t seed = 0; seed < 100; ++seed) all += RandomProgram(seed);
  EXPECT_EQ(all.find('@'), std::string::npos);
  for (const std::string_view attributes : Attributes())
    EXPECT_NE(all.find("static " + std::string(attributes)), std::string::npos) << attributes;
}

}  // namespace
}  // namespace truestack
