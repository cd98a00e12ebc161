#include "golden/check/grade/program_table.h"

#include "generators/recorder/recorder.h"

namespace truestack {

void ProgramTable::Apply(const perf::Record& record) {
  if (const auto* comm = std::get_if<perf::Comm>(&record.body); comm != nullptr && comm->exec) {
    const bool is_command = record.pid == kCommandsTask && !std::exchange(has_command_, true);
    processes_[record.pid] = {nullptr, is_command};
  } else if (const auto* fork = std::get_if<perf::Fork>(&record.body)) {
    if (record.pid != fork->parent_pid) processes_[record.pid] = Find(fork->parent_pid);
  } else if (const auto* mmap = std::get_if<perf::Mmap>(&record.body)) {
    // The kernel maps the program first.
    const auto process = processes_.find(record.pid);
    if (process != processes_.end() && process->second.program == nullptr)
      Start(record.pid, mmap->path);
  }
}

void ProgramTable::Start(int32_t pid, std::string_view path) {
  RunningProgram& process = processes_[pid];
  if (path.ends_with(perf::kDeletedSuffix)) path.remove_suffix(perf::kDeletedSuffix.size());
  const Program program = {std::string(path.substr(path.rfind('/') + 1)),
                           process.is_before_any_exec};
  process.program = &by_path_.try_emplace(std::string(path), program).first->second;
  ++runs_[program.name];
}

RunningProgram ProgramTable::Find(int32_t pid) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end() || process->second.program == nullptr) return {&unknown_, true};
  return process->second;
}

}  // namespace truestack
