#include "unwind/process/task_table.h"

namespace truestack {

TaskTable::TaskTable(const perf::Header& header, FileSearch search, Warn warn)
    : header_(header),
      kernel_arch_(ArchitectureOfUname(header.arch)),
      modules_(std::move(search), std::move(warn)) {}

void TaskTable::Apply(const perf::Record& record) {
  if (const auto* mmap = std::get_if<perf::Mmap>(&record.body)) {
    Map(record.pid, *mmap);
  } else if (const auto* comm = std::get_if<perf::Comm>(&record.body)) {
    names_[record.tid] = comm->name;
    if (comm->exec) processes_.erase(record.pid);
  } else if (const auto* fork = std::get_if<perf::Fork>(&record.body)) {
    names_[record.tid] = names_[fork->parent_tid];
    if (record.pid != fork->parent_pid) processes_[record.pid] = processes_[fork->parent_pid];
  }
}

void TaskTable::Map(int32_t pid, const perf::Mmap& mmap) {
  AddressSpace& space = mmap.kernel ? kernel_ : processes_[pid];
  const uint64_t end = mmap.start + std::min(mmap.size, UINT64_MAX - mmap.start);
  if (!mmap.executable) return space.Unmap(mmap.start, end);
  std::string_view build_id = mmap.build_id;
  if (const auto listed = header_.build_ids.find(mmap.path);
      build_id.empty() && listed != header_.build_ids.end()) {
    build_id = listed->second;
  }
  space.Map({mmap.start, end, mmap.file_offset, &modules_.Get(mmap.path, build_id)});
}

Task TaskTable::Find(const perf::Record& record) {
  return {names_[record.tid], kernel_arch_, processes_[record.pid], kernel_};
}

}  // namespace truestack
