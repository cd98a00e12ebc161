#include "unwind/output/inventory.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/progress_line.h"

namespace truestack {
namespace {

class Counter {
 public:
  explicit Counter(TaskTable& tasks) : tasks_(tasks) {}

  void Add(const perf::Record& record) {
    const auto* sample = std::get_if<perf::Sample>(&record.body);
    if (sample == nullptr) return;
    ++inventory_.samples;
    ++by_event_[sample->event];
    pids_.insert(record.pid);
    tids_.insert(record.tid);
    if (record.has_time) {
      first_time_ = std::min(first_time_, record.time);
      last_time_ = std::max(last_time_, record.time);
    }
    if (sample->cpu_mode == perf::kMiscKernel) ++inventory_.kernel_samples;
    if (sample->cpu_mode != perf::kMiscUser) return;
    const Task task = tasks_.Find(record);
    if (task.arch != nullptr) ++inventory_.user_samples_by_arch[task.arch->name];
    if (const Mapping* mapping = task.user.Find(sample->ip)) ++by_module_[mapping->module];
  }

  Inventory Finish(const perf::Reader& reader) {
    inventory_.header = reader.header();
    inventory_.arch = ArchitectureName(reader.header());
    inventory_.is_cut = reader.is_cut();
    inventory_.lost_samples = reader.lost_samples();
    inventory_.nanoseconds = last_time_ - std::min(first_time_, last_time_);
    inventory_.processes = pids_.size();
    inventory_.threads = tids_.size();
    for (const perf::Event& event : reader.header().events)
      inventory_.samples_by_event.push_back(by_event_[&event]);
    for (const auto& [identity, module] : tasks_.modules().all()) {
      if (module.names_file() && !identity.in_kernel)
        inventory_.binaries.push_back(Describe(module));
    }
    std::stable_sort(inventory_.binaries.begin(), inventory_.binaries.end(),
                     [](const auto& a, const auto& b) { return a.samples > b.samples; });
    return std::move(inventory_);
  }

 private:
  std::string ArchitectureName(const perf::Header& header) const {
    if (const Architecture* named = ArchitectureOfUname(header.arch))
      return std::string(named->name);
    const auto& seen = inventory_.user_samples_by_arch;
    if (!header.arch.empty() || seen.empty()) return header.arch;
    return std::string(std::max_element(seen.begin(), seen.end(), [](const auto& a, const auto& b) {
                         return a.second < b.second;
                       })->first);
  }

  Inventory::Binary Describe(const Module& module) {
    const auto path_of = [](const ElfFile* file) { return file == nullptr ? "" : file->path(); };
    return {.path = module.path(),
            .build_id = HexOf(tasks_.modules().finder().RecordedBuildId(module)),
            .samples = by_module_[&module],
            .status = module.found().status,
            .file = path_of(module.file()),
            .debug_file = path_of(module.debug_file()),
            .refusal = module.found().refusal};
  }

  TaskTable& tasks_;
  Inventory inventory_;
  absl::flat_hash_map<const perf::Event*, uint64_t> by_event_;
  absl::flat_hash_map<const Module*, uint64_t> by_module_;
  absl::flat_hash_set<int32_t> pids_;
  absl::flat_hash_set<int32_t> tids_;
  uint64_t first_time_ = UINT64_MAX;
  uint64_t last_time_ = 0;
};

}  // namespace

absl::StatusOr<Inventory> TakeInventory(const InventoryOptions& options, const Warn& warn) {
  ProgressLine progress(options.progress);
  const Warn tidy_warn = progress.Around(warn);
  // The inventory itself tells which files are missing.
  const Warn warn_of_files = options.search.verbose ? tidy_warn : [](const std::string&) {};
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(options.input, tidy_warn));
  TaskTable tasks(reader->header(), options.search, warn_of_files);
  Counter counter(tasks);
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) {
    progress.Update(*reader);
    RETURN_IF_ERROR(tasks.Apply(record));
    counter.Add(record);
    return absl::OkStatus();
  }));
  Inventory inventory = counter.Finish(*reader);
  if (inventory.samples == 0) tidy_warn("the recording has no samples");
  if (inventory.kernel_samples > 0) {
    const bool was_given = !options.kernel.kallsyms.empty() || !options.kernel.vmlinux.empty();
    inventory.kernel_symbols =
        KernelSymbols(options.kernel, options.search, tasks, was_given ? tidy_warn : warn_of_files)
            .Source();
  }
  return inventory;
}

}  // namespace truestack
