// Which of the programs that a command runs are traced.
#pragma once

#include <string>
#include <vector>

#include "generators/recorder/guest/program_file.h"

namespace truestack {

// A pattern with a slash is matched against a program's path, and any other against its name.
struct TracePatterns {
  std::vector<std::string> traced;  // With none, all are.
  std::vector<std::string> untraced;
  bool spares_build_tool = false;  // If the command is one, and no pattern names it.
};

// Such as make or ctest.
bool IsBuildTool(const std::string& name);

class ProgramFilter {
 public:
  ProgramFilter(TracePatterns patterns, const ProgramFile& command);

  bool traces_command() const { return traces_command_; }
  // For one that the command runs.
  bool Traces(const ProgramFile& program) const;
  bool traces_all() const {
    return patterns_.traced.empty() && patterns_.untraced.empty() && !skips_system_programs_;
  }

 private:
  bool IsChosen(const ProgramFile& program) const;

  TracePatterns patterns_;
  bool skips_system_programs_;
  bool traces_command_;
};

}  // namespace truestack
