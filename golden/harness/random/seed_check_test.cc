#include "golden/harness/random/seed_check.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "generators/random_programs/random_program.h"

namespace truestack {
namespace {

using testing::Contains;
using testing::HasSubstr;

SeedBuild Plan(uint64_t seed) {
  return PlanBuild(seed, std::filesystem::canonical(testing::TempDir()));
}

std::vector<std::string> FaultsOf(const SeedBuild& build, const std::string& text,
                                  const EngineOptions& engine = {}) {
  if (const absl::Status compiled = Compile(build, text); !compiled.ok())
    return {compiled.ToString()};
  const absl::StatusOr<SeedResult> result = CheckSeed(build, engine);
  return result.ok() ? result->faults : std::vector{result.status().ToString()};
}

class Seed : public testing::TestWithParam<uint64_t> {};

TEST_P(Seed, HasNoFault) {
  const SeedBuild build = Plan(GetParam());
  for (const std::string& fault : FaultsOf(build, RandomProgram(GetParam())))
    ADD_FAILURE() << build.ShellCommand() << "\n" << fault;
}

// Two for each architecture.
INSTANTIATE_TEST_SUITE_P(Few, Seed, testing::Range<uint64_t>(1, 9),
                         testing::PrintToStringParamName());

TEST(CheckSeed, FindsOwnCodeInAStrippedProgramAndWantsItExact) {
  uint64_t seed = 1;
  while (!Plan(seed).name.ends_with("-stripped")) ++seed;
  EXPECT_THAT(FaultsOf(Plan(seed), RandomProgram(seed), {.methods = *MethodSet::Parse("lr")}),
              Contains(HasSubstr("not exact in the program's own code")));
}

TEST(CheckSeed, ReportsAProgramThatFails) {
  EXPECT_THAT(FaultsOf(Plan(0), "int main(void) { return 3; }"),
              Contains(HasSubstr("exited with status 3")));
}

}  // namespace
}  // namespace truestack
