#include "unwind/process/task_table.h"

#include <algorithm>
#include <deque>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "unwind/io/status_macros.h"
#include "unwind/process/module_store.h"

namespace truestack {
namespace {

// Each fork copies a name. The kernel's have 15 bytes, and Android's are package names.
constexpr size_t kMaxNameSize = 255;

absl::Status PastLimit(size_t limit, const char* what) {
  return absl::ResourceExhaustedError(
      absl::StrCat("the recording is past a limit: more than ", limit, " ", what));
}

// The first user address of a sample, or 0.
uint64_t UserPc(const perf::Sample& sample) {
  if (sample.cpu_mode == perf::kMiscUser) return sample.ip;
  for (size_t index = 1; index < sample.callchain.size(); ++index) {
    if (sample.callchain[index - 1] == perf::kContextUser) return sample.callchain[index];
  }
  return 0;
}

}  // namespace

struct TaskTable::Thread {
  int32_t pid = 0;
  std::string name;
  uint64_t exit_number = 0;  // 0 while it lives.
};

struct TaskTable::Image {
  AddressSpace space;
  const Module* program = nullptr;  // The first file mapped.
  bool last_file_is_high = false;   // Above 4 GiB.
};

struct TaskTable::Process {
  Image image;
  absl::flat_hash_set<int32_t> threads;
};

struct TaskTable::Tasks {
  absl::node_hash_map<int32_t, Process> processes;
  absl::node_hash_map<int32_t, Thread> threads;
  std::deque<std::pair<int32_t, uint64_t>> exited;  // With their exit numbers, oldest first.
  uint64_t exits = 0;
  bool has_late_samples = false;
  const Image unknown_image = {};
  // The last that was found, while nothing has changed. Samples come in runs.
  struct Found {
    int32_t pid;
    int32_t tid;
    std::string_view name;
    const Image* image;
  };
  std::optional<Found> last;
};

TaskTable::TaskTable(const perf::Header& header, FileSearch search, Warn warn, TaskLimits limits)
    : header_(header),
      kernel_arch_(ArchitectureOfUname(header.arch)),
      limits_(limits),
      modules_(header, std::move(search), std::move(warn)),
      tasks_(std::make_unique<Tasks>()) {}

TaskTable::~TaskTable() = default;

size_t TaskTable::size() const { return tasks_->threads.size() + tasks_->processes.size(); }

absl::Status TaskTable::Apply(const perf::Record& record) {
  if (std::holds_alternative<perf::Sample>(record.body)) return absl::OkStatus();
  tasks_->last.reset();
  if (const auto* mmap = std::get_if<perf::Mmap>(&record.body)) {
    std::string path;
    if (!mmap->guest) RETURN_IF_ERROR(Map(record, modules_.InsideArchive(*mmap, path)));
  } else if (const auto* comm = std::get_if<perf::Comm>(&record.body)) {
    Rename(record, *comm);
  } else if (const auto* fork = std::get_if<perf::Fork>(&record.body)) {
    Fork(record, *fork);
  } else if (std::holds_alternative<perf::Exit>(record.body)) {
    Exit(record.tid);
  }
  if (tasks_->threads.size() > limits_.threads)
    return PastLimit(limits_.threads, "threads at once");
  return absl::OkStatus();
}

TaskTable::Thread& TaskTable::AddThread(int32_t pid, int32_t tid) {
  if (const auto old = tasks_->threads.find(tid);
      old != tasks_->threads.end() && old->second.pid != pid)
    DropThread(tid);
  tasks_->processes[pid].threads.insert(tid);
  return tasks_->threads.try_emplace(tid, Thread{.pid = pid}).first->second;
}

void TaskTable::DropThread(int32_t tid) {
  const auto thread = tasks_->threads.extract(tid);
  if (thread.empty()) return;
  const auto process = tasks_->processes.find(thread.mapped().pid);
  process->second.threads.erase(tid);
  if (process->second.threads.empty()) tasks_->processes.erase(process);
}

size_t TaskTable::CountMappings() const {
  absl::flat_hash_set<const void*> counted;
  size_t count = kernel_.by_end().size();
  for (const auto& [pid, process] : tasks_->processes) {
    const auto& mappings = process.image.space.by_end();
    if (!mappings.empty() && counted.insert(&mappings).second) count += mappings.size();
  }
  return count;
}

// A mapping with no module unmaps.
absl::Status TaskTable::Change(AddressSpace& space, const Mapping& mapping) {
  const auto* before = &space.by_end();
  const size_t size_before = before->size();
  if (mapping.module == nullptr) {
    space.Unmap(mapping.start, mapping.end);
  } else {
    space.Map(mapping);
  }
  const size_t size = space.by_end().size();
  if (size > limits_.mappings_of_a_process)
    return PastLimit(limits_.mappings_of_a_process, "mappings in one process");
  most_mappings_ += &space.by_end() != before ? size : size - std::min(size, size_before);
  // Counting visits every process, so the margin keeps it rare even at the limit.
  if (most_mappings_ <= limits_.mappings + limits_.mappings / 8) return absl::OkStatus();
  most_mappings_ = CountMappings();
  if (most_mappings_ > limits_.mappings) return PastLimit(limits_.mappings, "mappings at once");
  return absl::OkStatus();
}

absl::Status TaskTable::Map(const perf::Record& record, const perf::Mmap& mmap) {
  const uint64_t end = mmap.start + std::min(mmap.size, UINT64_MAX - mmap.start);
  const Module* module =
      mmap.kernel || mmap.executable ? &modules_.Get(mmap, record.time) : nullptr;
  if (modules_.all().size() > limits_.modules) return PastLimit(limits_.modules, "mapped files");
  if (modules_.bytes_of_paths() > limits_.bytes_of_paths)
    return PastLimit(limits_.bytes_of_paths, "bytes in the paths of mapped files");
  if (mmap.kernel) {
    // Here the path ends with a symbol, and the offset is that symbol's address.
    if (mmap.path.starts_with(kKernelPath))
      kernel_anchor_ = {std::string(mmap.path.substr(kKernelPath.size())), mmap.file_offset,
                        std::string(mmap.build_id)};
    return Change(kernel_, {mmap.start, end, mmap.file_offset, module});
  }
  AddThread(record.pid, record.tid);
  Image& image = tasks_->processes[record.pid].image;
  if (module != nullptr && module->names_file() && !module->is_jit_dump()) {
    if (image.program == nullptr) image.program = module;
    image.last_file_is_high = mmap.start > UINT32_MAX;
  }
  return Change(image.space, {mmap.start, end, mmap.file_offset, module, record.pid});
}

void TaskTable::Rename(const perf::Record& record, const perf::Comm& comm) {
  // Exec ends the other threads. If one of those called it, that one never gets an EXIT.
  if (comm.exec) {
    const auto old = tasks_->processes.extract(record.pid);
    if (!old.empty()) {
      for (const int32_t tid : old.mapped().threads) tasks_->threads.erase(tid);
    }
  }
  AddThread(record.pid, record.tid).name = comm.name.substr(0, kMaxNameSize);
}

void TaskTable::Fork(const perf::Record& record, const perf::Fork& fork) {
  const auto parent = tasks_->threads.find(fork.parent_tid);
  std::string name = parent == tasks_->threads.end() ? "" : parent->second.name;
  Thread& child = AddThread(record.pid, record.tid);
  child.exit_number = 0;
  if (!fork.synthesized || child.name.empty()) child.name = std::move(name);
  if (fork.synthesized || record.pid == fork.parent_pid || record.pid != record.tid) return;
  const auto origin = tasks_->processes.find(fork.parent_pid);
  Image image = origin == tasks_->processes.end() ? Image() : origin->second.image;
  tasks_->processes[record.pid].image = std::move(image);
}

void TaskTable::Exit(int32_t tid) {
  const auto thread = tasks_->threads.find(tid);
  if (thread == tasks_->threads.end()) return;
  thread->second.exit_number = ++tasks_->exits;
  tasks_->exited.emplace_back(tid, tasks_->exits);
  // The totals of time off the CPU come last, long after their tasks have ended.
  if (tasks_->exited.size() == kExitedTasksKept + 1)
    tasks_->has_late_samples = std::ranges::any_of(header_.events, &perf::Event::is_off_cpu);
  if (tasks_->exited.size() <= (tasks_->has_late_samples ? limits_.threads / 4 : kExitedTasksKept))
    return;
  const auto [oldest, number] = tasks_->exited.front();
  tasks_->exited.pop_front();
  // Its ID may have gone to a new thread since.
  if (const auto found = tasks_->threads.find(oldest);
      found != tasks_->threads.end() && found->second.exit_number == number) {
    DropThread(oldest);
  }
}

// The names for the nameless are perf's.
std::string_view TaskTable::NameOf(int32_t tid) {
  const auto thread = tasks_->threads.find(tid);
  if (thread != tasks_->threads.end() && !thread->second.name.empty()) return thread->second.name;
  if (tid == 0) return "swapper";
  made_up_name_ = ':' + std::to_string(tid);
  return made_up_name_;
}

const Architecture* TaskTable::ArchitectureOf(const Image& image,
                                              const perf::Sample* sample) const {
  if (sample == nullptr || (kernel_arch_ == nullptr && !header_.arch.empty())) return kernel_arch_;
  const bool has_abi = sample->register_abi != perf::kAbiNone;
  const int abi_word_size = sample->register_abi == perf::kAbi32 ? 4 : 8;
  if (has_abi && kernel_arch_ != nullptr) return WithWordSize(kernel_arch_, abi_word_size);

  const Mapping* sampled = image.space.Find(UserPc(*sample));
  const ElfFile* file = sampled == nullptr ? nullptr : sampled->module->file();
  if (file == nullptr && kernel_arch_ == nullptr && image.program != nullptr)
    file = image.program->file();
  if (file != nullptr) return has_abi ? WithWordSize(file->arch(), abi_word_size) : file->arch();
  // With no file to ask: only the program itself, which comes first, lies low in a 64-bit process.
  // The last file is the one to go by because an old kernel does not say when exec drops the rest.
  if (image.program == nullptr) return kernel_arch_;
  return WithWordSize(kernel_arch_, image.last_file_is_high ? 8 : 4);
}

Task TaskTable::Find(const perf::Record& record) {
  const auto* sample = std::get_if<perf::Sample>(&record.body);
  std::optional<Tasks::Found>& last = tasks_->last;
  if (!last || last->pid != record.pid || last->tid != record.tid) {
    const auto process = tasks_->processes.find(record.pid);
    last = {record.pid, record.tid, NameOf(record.tid),
            process == tasks_->processes.end() ? &tasks_->unknown_image : &process->second.image};
  }
  // A virtual machine's addresses mean nothing in the host's spaces.
  if (sample != nullptr && perf::IsGuest(sample->cpu_mode))
    return {last->name, kernel_arch_, tasks_->unknown_image.space, tasks_->unknown_image.space};
  return {last->name, ArchitectureOf(*last->image, sample), last->image->space, kernel_};
}

}  // namespace truestack
