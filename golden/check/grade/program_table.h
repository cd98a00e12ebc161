// Which program each process of a recording is running.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "unwind/perf_data/records.h"

namespace truestack {

struct Program {
  std::string name;  // Of its file.
  // Whether it is the one that the user ran, as opposed to another that that one ran.
  bool is_command = true;
};

struct RunningProgram {
  const Program* program;
  bool is_before_any_exec;  // It is the command itself, or a fork of it.
};

class ProgramTable {
 public:
  void Apply(const perf::Record& record);
  // The program lasts as long as the table.
  RunningProgram Find(int32_t pid) const;
  const std::map<std::string, uint64_t>& runs() const { return runs_; }

 private:
  void Start(int32_t pid, std::string_view path);

  const Program unknown_ = {"[unknown]"};
  std::map<std::string, Program> by_path_;
  // A process has no program from its exec until its first mapping.
  std::unordered_map<int32_t, RunningProgram> processes_;
  std::map<std::string, uint64_t> runs_;
  bool has_command_ = false;
};

}  // namespace truestack
