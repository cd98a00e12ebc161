#include "generators/recorder/exec/program_filter.h"

#include <gtest/gtest.h>

#include <filesystem>

namespace truestack {
namespace {

ProgramFile Named(const std::string& named_as, const std::string& real_path) {
  return {.real_path = real_path,
          .named_as = named_as,
          .task_name = std::filesystem::path(named_as).filename()};
}

const ProgramFile kShell = Named("/bin/sh", "/usr/bin/dash");
const ProgramFile kMake = Named("make", "/usr/bin/make");
const ProgramFile kTest = Named("./test_a", std::filesystem::current_path() / "build/test_a");

// Of the command, the shell and the test.
std::string Traced(const TracePatterns& patterns, const ProgramFile& command) {
  const ProgramFilter filter(patterns, command);
  return {"-c"[filter.traces_command()], "-s"[filter.Traces(kShell)], "-t"[filter.Traces(kTest)]};
}

TEST(ProgramFilter, TracesAllByDefaultButNoneOfTheSystemsUnderABuildTool) {
  EXPECT_EQ(Traced({}, kShell), "cst");
  EXPECT_TRUE(ProgramFilter({}, kShell).traces_all());
  EXPECT_EQ(Traced({}, kMake), "c-t");
  EXPECT_EQ(Traced({.traced = {"*"}}, kMake), "cst");
}

TEST(ProgramFilter, MatchesEitherNameOrAPath) {
  for (const char* pattern : {"sh", "dash", "/bin/*", "*/bin/d?sh"})
    EXPECT_EQ(Traced({.traced = {pattern}}, kMake), "-s-") << pattern;
  for (const char* pattern : {"test_*", "build/*", "./build/../build/test_a"})
    EXPECT_EQ(Traced({.traced = {pattern}}, kMake), "--t") << pattern;
  EXPECT_EQ(Traced({.traced = {"build", "usr/*"}}, kMake), "---");
}

TEST(ProgramFilter, LeavesOutWhatIsBothChosenAndNot) {
  EXPECT_EQ(Traced({.traced = {"*"}, .untraced = {"/usr/*"}}, kMake), "--t");
  EXPECT_EQ(Traced({.untraced = {"test_?"}}, kShell), "cs-");
}

}  // namespace
}  // namespace truestack
