#include "bench/speed/inputs.h"

#include <algorithm>
#include <map>

#include "generators/recorder/record_to_files.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack::bench {
namespace {

void Ignore(const std::string& /*warning*/) {}

}  // namespace

std::string ScratchPath(const std::string& name) {
  static const auto kDirectory = TemporaryDirectory::Create().value();
  return kDirectory->path() + "/" + name;
}

std::string WorkloadOf(const Architecture& arch) {
  return "bench/workload." + std::string(arch.name);
}

absl::StatusOr<std::string> RecordWorkload(const Architecture& arch, CaptureFlags capture) {
  capture.period = kWorkloadPeriod;
  const std::string path = ScratchPath(std::string(arch.name) + capture.call_graph +
                                       capture.user_registers.value_or(""));
  ASSIGN_OR_RETURN(const RecordedFiles files,
                   RecordToFiles({.guest = {.command = {WorkloadOf(arch)}},
                                  .capture = capture,
                                  .output = GuestOutput::kDiscard},
                                 path));
  if (!files.run.warnings.empty()) return absl::AbortedError(files.run.warnings.front());
  return path;
}

HeldSamples::HeldSamples(std::unique_ptr<perf::Reader> reader)
    : reader_(std::move(reader)), decoder_(header()), tasks_(header(), {}, Ignore) {}

std::unique_ptr<TaskTable> HeldSamples::NewTasks() const {
  auto tasks = std::make_unique<TaskTable>(header(), FileSearch(), Ignore);
  for (const auto& [end, mapping] : space_.by_end()) {
    const ModuleIdentity& file = mapping.module->identity();
    tasks
        ->Apply({.body = perf::Mmap{.start = mapping.start,
                                    .size = end - mapping.start,
                                    .file_offset = mapping.file_offset,
                                    .path = file.path,
                                    .build_id = file.build_id}})
        .IgnoreError();
  }
  return tasks;
}

absl::StatusOr<std::unique_ptr<HeldSamples>> HeldSamples::Read(const std::string& path,
                                                               size_t limit) {
  ASSIGN_OR_RETURN(auto reader, perf::Reader::Open(path, Ignore));
  std::unique_ptr<HeldSamples> held(new HeldSamples(std::move(reader)));
  std::map<uint64_t, std::vector<Bytes>> by_version;
  const std::vector<Bytes>* most = nullptr;
  RETURN_IF_ERROR(held->reader_->ReadRecords([&](const perf::Record& record) {
    RETURN_IF_ERROR(held->tasks_.Apply(record));
    const auto* sample = std::get_if<perf::Sample>(&record.body);
    if (sample == nullptr || sample->cpu_mode != perf::kMiscUser) return absl::OkStatus();
    if (!held->reader_->record_lasts()) return absl::InvalidArgumentError(path + ": compressed");
    const Task task = held->tasks_.Find(record);
    std::vector<Bytes>& group = by_version[task.user.version()];
    group.push_back(record.bytes);
    if (most != nullptr && group.size() <= most->size()) return absl::OkStatus();
    most = &group;
    held->arch_ = task.arch;
    held->space_ = task.user;
    return absl::OkStatus();
  }));
  if (held->arch_ == nullptr) return absl::InvalidArgumentError(path + ": no usable samples");
  const size_t count = std::min(limit, most->size());
  for (const Bytes record : std::span(*most).subspan((most->size() - count) / 2, count))
    held->records_.emplace_back(AsText(record));
  return held;
}

}  // namespace truestack::bench
