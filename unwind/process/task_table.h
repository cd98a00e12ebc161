// Follows a recording's processes and threads through time.
#pragma once

#include "absl/container/node_hash_map.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/address_space.h"
#include "unwind/process/module_store.h"

namespace truestack {

// What is known of a thread when it is sampled. It lasts until the table next changes.
struct Task {
  std::string_view name;
  const Architecture* arch;  // Null if there is no description of it.
  const AddressSpace& user;
  const AddressSpace& kernel;
};

class TaskTable {
 public:
  // `header` outlives the table, and may gain build IDs as records come.
  TaskTable(const perf::Header& header, FileSearch search, Warn warn);

  void Apply(const perf::Record& record);
  Task Find(const perf::Record& record);

 private:
  void Map(int32_t pid, const perf::Mmap& mmap);

  const perf::Header& header_;
  const Architecture* kernel_arch_;
  ModuleStore modules_;
  AddressSpace kernel_;
  absl::node_hash_map<int32_t, AddressSpace> processes_;
  absl::node_hash_map<int32_t, std::string> names_;
};

}  // namespace truestack
