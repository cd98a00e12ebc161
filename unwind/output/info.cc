#include "unwind/output/info.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/escape.h"
#include "unwind/output/progress_line.h"
#include "unwind/output/text_output.h"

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
    inventory_.header = perf::Header(reader.header());
    inventory_.arch = ArchitectureName(reader.header());
    inventory_.is_cut = reader.is_cut();
    inventory_.lost_samples = reader.lost_samples();
    inventory_.nanoseconds = last_time_ - std::min(first_time_, last_time_);
    inventory_.processes = pids_.size();
    inventory_.threads = tids_.size();
    for (const perf::Event& event : reader.header().events)
      inventory_.samples_by_event.push_back(by_event_[&event]);
    std::multimap<uint64_t, Inventory::Binary, std::greater<>> by_samples;
    for (const auto& [identity, module] : tasks_.modules().all()) {
      if (module.names_file() && !identity.in_kernel)
        by_samples.emplace(by_module_[&module], Describe(module));
    }
    for (auto& [samples, binary] : by_samples) inventory_.binaries.push_back(std::move(binary));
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

using Json = nlohmann::ordered_json;

constexpr std::array kStatusNames = {"found", "unverified", "refused", "missing"};
constexpr std::array kModeNames = {"file", "pipe", "directory"};

const char* NameOf(std::endian order) { return order == std::endian::big ? "big" : "little"; }

std::string ClockName(std::optional<int32_t> id) {
  // Linux numbers its clocks alike on every architecture.
  const std::map<int32_t, std::string> names = {
      {0, "realtime"}, {1, "monotonic"}, {4, "monotonic_raw"}, {7, "boottime"}, {11, "tai"}};
  if (!id) return "perf";
  return names.contains(*id) ? names.at(*id) : std::to_string(*id);
}

// As `perf record --call-graph` names it.
const char* CallGraphOf(const perf::Event& event) {
  if (event.has_dump()) return "dwarf";
  if (!(event.sample_fields & perf::kSampleCallchain)) return "none";
  return (event.flags & perf::kFlagExcludeUserCallchain) ? "kernel" : "fp";
}

uint32_t StackBytesOf(const perf::Event& event) {
  return event.has_dump() ? event.user_stack_size : 0;
}

const char* RateName(const perf::Event& event) {
  return (event.flags & perf::kFlagFrequency) ? "frequency" : "period";
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string JsonOf(const Inventory& inventory) {
  const perf::Header& header = inventory.header;
  Json json = {{"arch", OrNull(inventory.arch)},
               {"byte_order", NameOf(header.byte_order)},
               {"samples", inventory.samples},
               {"kernel_samples", inventory.kernel_samples},
               {"user_samples_by_arch", inventory.user_samples_by_arch},
               {"lost_samples", inventory.lost_samples},
               {"processes", inventory.processes},
               {"threads", inventory.threads},
               {"duration", inventory.nanoseconds},
               {"mode", kModeNames.at(static_cast<size_t>(header.mode))},
               {"compressed", header.compressed},
               {"cut", inventory.is_cut},
               {"clock", ClockName(header.clock_id)},
               {"hostname", OrNull(header.hostname)},
               {"os_release", OrNull(header.os_release)},
               {"tool_version", OrNull(header.tool_version)},
               {"command_line", header.command_line},
               {"kernel_symbols", OrNull(inventory.kernel_symbols)},
               {"events", Json::array()},
               {"binaries", Json::array()}};
  for (size_t index = 0; index < header.events.size(); ++index) {
    const perf::Event& event = header.events[index];
    json["events"].push_back(
        {{"name", event.name},
         {"samples", inventory.samples_by_event[index]},
         {RateName(event), event.period},
         {"call_graph", CallGraphOf(event)},
         {"stack_bytes", StackBytesOf(event)},
         {"user_registers", fmt::format("{:#x}", event.recorded_registers())}});
  }
  for (const Inventory::Binary& binary : inventory.binaries) {
    json["binaries"].push_back({{"path", binary.path},
                                {"build_id", OrNull(binary.build_id)},
                                {"samples", binary.samples},
                                {"status", kStatusNames.at(binary.status)},
                                {"file", OrNull(binary.file)},
                                {"debug_file", OrNull(binary.debug_file)},
                                {"refusal", OrNull(binary.refusal)}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string EventText(const perf::Event& event, uint64_t samples) {
  std::string text = fmt::format("{}: {} samples, {} {}, call graph {}", event.name, samples,
                                 RateName(event), event.period, CallGraphOf(event));
  if (StackBytesOf(event) != 0) text += fmt::format(", {} stack bytes", StackBytesOf(event));
  if (const uint64_t mask = event.recorded_registers(); mask != 0)
    text += fmt::format(", {} user registers ({:#x})", std::popcount(mask), mask);
  return text;
}

std::string TextOf(const Inventory& inventory) {
  const perf::Header& header = inventory.header;
  std::string text;
  const auto row = [&](std::string_view title, const std::string& value) {
    if (!value.empty()) text += fmt::format("{:<15}{}\n", title, Printable(value));
  };
  row("architecture", inventory.arch.empty() ? "unknown" : inventory.arch);
  row("byte order", NameOf(header.byte_order));
  row("format",
      fmt::format("{}{}{}", kModeNames.at(static_cast<size_t>(header.mode)),
                  header.compressed ? ", zstd" : "", inventory.is_cut ? ", cut short" : ""));
  row("host", header.hostname);
  row("kernel", header.os_release);
  row("recorder", header.tool_version);
  row("command", absl::StrJoin(header.command_line, " "));
  row("clock", ClockName(header.clock_id));
  row("duration", fmt::format("{:.3f} s", static_cast<double>(inventory.nanoseconds) / 1e9));
  row("samples", std::to_string(inventory.samples));
  row("  kernel", std::to_string(inventory.kernel_samples));
  for (const auto& [arch, samples] : inventory.user_samples_by_arch)
    row(fmt::format("  {}", arch), std::to_string(samples));
  row("lost samples", std::to_string(inventory.lost_samples));
  row("processes", std::to_string(inventory.processes));
  row("threads", std::to_string(inventory.threads));
  for (size_t index = 0; index < header.events.size(); ++index)
    row("event", EventText(header.events[index], inventory.samples_by_event[index]));
  if (inventory.kernel_samples > 0)
    row("kernel names", inventory.kernel_symbols.empty() ? "missing; give --kallsyms or --vmlinux"
                                                         : inventory.kernel_symbols);

  if (!inventory.binaries.empty()) text += "\n samples  status      binary\n";
  for (const Inventory::Binary& binary : inventory.binaries) {
    text += fmt::format("{:8}  {:<10}  {}\n", binary.samples, kStatusNames.at(binary.status),
                        Printable(binary.path));
    for (const std::string* detail : {&binary.file, &binary.debug_file, &binary.refusal}) {
      if (!detail->empty() && *detail != binary.path)
        text += fmt::format("{:24}{}\n", "", Printable(*detail));
    }
  }
  return text;
}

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

absl::Status RunInfo(const InventoryOptions& options, InfoFormat format, std::FILE* out,
                     const Warn& warn) {
  ASSIGN_OR_RETURN(const Inventory inventory, TakeInventory(options, warn));
  TextOutput output(out);
  output.text() = format == InfoFormat::kJson ? JsonOf(inventory) : TextOf(inventory);
  return IgnoreClosedPipe(output.Flush());
}

}  // namespace truestack
