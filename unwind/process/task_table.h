// Follows a recording's processes and threads through time.
#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/address_space.h"
#include "unwind/process/module_store.h"

namespace truestack {

// What is known of a thread when it is sampled. It lasts until the table is next used.
struct Task {
  std::string_view name;
  const Architecture* arch;  // Null if there is no description of it.
  const AddressSpace& user;
  const AddressSpace& kernel;
};

// Where one of the kernel's symbols was during the recording. Each boot may move them all.
struct KernelAnchor {
  std::string symbol;
  uint64_t address = 0;  // 0 if unknown.
  std::string build_id;  // Empty unless the MMAP record carries it.
};

// Far above real use, and low enough that each is met in less than 1 GiB.
struct TaskLimits {
  size_t threads = 1 << 20;
  size_t mappings_of_a_process = 1 << 18;  // Linux allows 65,530 by default, with those of data.
  size_t mappings = 1 << 22;               // Those that processes share count once.
  size_t modules = 1 << 19;                // `perf inject --jit` makes one of each function.
  size_t bytes_of_paths = 64 << 20;
};

class TaskTable {
 public:
  // A task is still sampled for a moment after its EXIT record, so it is dropped only after this
  // many more exits.
  static constexpr size_t kExitedTasksKept = 1024;

  // `header` outlives the table, and may gain build IDs as records come.
  TaskTable(const perf::Header& header, FileSearch search, Warn warn, TaskLimits limits = {});
  ~TaskTable();

  // Fails once the table is past a limit.
  absl::Status Apply(const perf::Record& record);
  // Adds nothing to the table.
  Task Find(const perf::Record& record);

  const ModuleStore& modules() const { return modules_; }
  FileWarnings& file_warnings() { return modules_.warnings(); }
  const KernelAnchor& kernel_anchor() const { return kernel_anchor_; }
  // Threads and processes held.
  size_t size() const;

 private:
  struct Thread;
  struct Image;
  struct Process;
  struct Tasks;

  Thread& AddThread(int32_t pid, int32_t tid);
  void DropThread(int32_t tid);
  absl::Status Map(const perf::Record& record, const perf::Mmap& mmap);
  absl::Status Change(AddressSpace& space, const Mapping& mapping);
  size_t CountMappings() const;
  void Rename(const perf::Record& record, const perf::Comm& comm);
  void Fork(const perf::Record& record, const perf::Fork& fork);
  void Exit(int32_t tid);
  std::string_view NameOf(int32_t tid);
  const Architecture* ArchitectureOf(const Image& image, const perf::Sample* sample) const;

  const perf::Header& header_;
  const Architecture* kernel_arch_;
  TaskLimits limits_;
  size_t most_mappings_ = 0;  // There are no more than this.
  ModuleStore modules_;
  AddressSpace kernel_;
  KernelAnchor kernel_anchor_;
  std::unique_ptr<Tasks> tasks_;
  std::string made_up_name_;
};

}  // namespace truestack
