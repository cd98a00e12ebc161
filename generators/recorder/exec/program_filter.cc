#include "generators/recorder/exec/program_filter.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>

namespace truestack {
namespace {

bool MatchesAny(const std::vector<std::string>& patterns, const ProgramFile& program) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    const auto matches = [&](const std::filesystem::path& path) {
      const bool by_path = pattern.find('/') != std::string::npos;
      return fnmatch(pattern.c_str(), (by_path ? path : path.filename()).c_str(), 0) == 0;
    };
    return matches(program.real_path) || matches(program.named_as);
  });
}

// A relative pattern is from the user's directory, wherever the programs go.
void AnchorPaths(std::vector<std::string>& patterns) {
  for (std::string& pattern : patterns) {
    if (pattern.find('/') == std::string::npos || pattern[0] == '/' || pattern[0] == '*') continue;
    std::error_code error;
    std::string directory;
    for (const char letter : std::filesystem::current_path(error).string()) {
      if (std::string_view("*?[\\").find(letter) != std::string_view::npos) directory += '\\';
      directory += letter;
    }
    pattern = (std::filesystem::path(directory) / pattern).lexically_normal();
  }
}

}  // namespace

// These run compilers and thousands of small tools, and their user wants none of those graded.
bool IsBuildTool(const std::string& name) {
  constexpr std::array<std::string_view, 6> kTools = {"cmake", "ctest", "gmake",
                                                      "make",  "meson", "ninja"};
  return std::ranges::find(kTools, name) != kTools.end();
}

ProgramFilter::ProgramFilter(TracePatterns patterns, const ProgramFile& command)
    : patterns_(std::move(patterns)),
      skips_system_programs_(patterns_.traced.empty() && IsBuildTool(command.task_name)) {
  AnchorPaths(patterns_.traced);
  AnchorPaths(patterns_.untraced);
  // The user named a script, and not its interpreter.
  const bool is_named = command.leading_arguments.empty() && !patterns_.spares_build_tool;
  traces_command_ = is_named ? IsChosen(command) : Traces(command);
}

bool ProgramFilter::IsChosen(const ProgramFile& program) const {
  return (patterns_.traced.empty() || MatchesAny(patterns_.traced, program)) &&
         !MatchesAny(patterns_.untraced, program);
}

bool ProgramFilter::Traces(const ProgramFile& program) const {
  return IsChosen(program) && !(skips_system_programs_ && IsSystemProgram(program.real_path));
}

}  // namespace truestack
