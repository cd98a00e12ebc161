#include "bench/speed/held_samples.h"

#include <algorithm>
#include <map>

#include "unwind/io/status_macros.h"

namespace truestack::bench {
namespace {

void Ignore(const std::string& /*warning*/) {}

}  // namespace

HeldSamples::HeldSamples(std::unique_ptr<perf::Reader> reader)
    : reader_(std::move(reader)), decoder_(header()), tasks_(header(), {}, Ignore) {}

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
