#include "unwind/explain/dump_need.h"

#include <algorithm>

namespace truestack {
namespace {

// Start-up code moves SP a little, so one stack has several tops, all within this.
constexpr uint64_t kSpreadOfTops = 256;
// Another run will differ a little, and a round number says so.
constexpr uint64_t kGranule = 512;

uint64_t RoomForDump(const perf::Record& record) {
  const uint64_t asked = std::get<perf::Sample>(record.body).event->user_stack_size;
  const uint64_t size = record.bytes.size();
  if (size < kLargestDump) return kLargestDump - (size - std::min(size, asked));
  // The kernel has shrunk the dump to fit. Registers and a kernel chain take no more than this.
  constexpr uint64_t kOtherFields = 2048;
  return std::max<uint64_t>(std::get<perf::Sample>(record.body).stack.size(),
                            kLargestDump - kOtherFields);
}

}  // namespace

bool IsDumpFull(const perf::Record& sample) {
  const auto& body = std::get<perf::Sample>(sample.body);
  return body.stack.size() >= std::min<uint64_t>(body.event->user_stack_size, RoomForDump(sample));
}

uint64_t DumpNeed::Recommended() const {
  if (bytes == 0) return 0;
  if (basis == kLowerBound) return kLargestDump;
  return std::min(kLargestDump, (bytes + kGranule - 1) / kGranule * kGranule);
}

DumpEstimator::Process& DumpEstimator::ProcessOf(int32_t pid) {
  Process& process = processes_[pid];
  if (process.memory == 0) process.memory = ++memories_;
  return process;
}

void DumpEstimator::Apply(const perf::Record& record) {
  if (const auto* mmap = std::get_if<perf::Mmap>(&record.body)) {
    if (mmap->kernel || mmap->guest || (mmap->path != "[stack]" && mmap->path != "//anon")) return;
    auto& known = ProcessOf(record.pid).starts_by_end;
    const uint64_t end = mmap->start + mmap->size;
    auto old = known.upper_bound(mmap->start);
    while (old != known.end() && old->second < end) old = known.erase(old);
    known[end] = mmap->start;
  } else if (const auto* comm = std::get_if<perf::Comm>(&record.body)) {
    if (comm->exec) processes_.erase(record.pid);
  } else if (const auto* fork = std::get_if<perf::Fork>(&record.body)) {
    if (!fork->synthesized && fork->parent_pid != record.pid && record.pid == record.tid)
      processes_[record.pid] = ProcessOf(fork->parent_pid);
  } else if (std::holds_alternative<perf::Exit>(record.body) && record.pid == record.tid) {
    ProcessOf(record.pid).starts_by_end.clear();
  }
}

void DumpEstimator::AddComplete(const perf::Record& sample, uint64_t top) {
  tops_.emplace(ProcessOf(sample.pid).memory, top);
}

CutStack DumpEstimator::AddCut(const perf::Record& sample, uint64_t sp, uint64_t wanted_end) {
  const Process& process = ProcessOf(sample.pid);
  const auto mapping = process.starts_by_end.lower_bound(wanted_end);
  const bool holds_it = mapping != process.starts_by_end.end() && mapping->second <= sp;
  const CutStack cut = {process.memory, sp, wanted_end, holds_it ? mapping->first : 0,
                        RoomForDump(sample)};
  ++cuts_[cut];
  return cut;
}

// With no mapping to go by, a top that is further than a stack usually extends is another's.
std::optional<uint64_t> DumpEstimator::TopAbove(const CutStack& cut) const {
  constexpr uint64_t kUsualStackSize = 8 << 20;
  const uint64_t limit = cut.mapping_end != 0 ? cut.mapping_end : cut.sp + kUsualStackSize;
  const auto nearest = tops_.lower_bound({cut.memory, cut.wanted_end});
  if (nearest == tops_.end() || *nearest > Place(cut.memory, limit)) return std::nullopt;
  return std::prev(tops_.upper_bound({cut.memory, nearest->second + kSpreadOfTops}))->second;
}

// Walks that overlap are on one stack, so each must get as far as the highest of them wanted.
std::map<DumpEstimator::Place, uint64_t> DumpEstimator::KnownExtents() const {
  std::map<Place, uint64_t> ends_by_start;
  for (const auto& [cut, count] : cuts_) {
    const auto last = ends_by_start.rbegin();
    if (!ends_by_start.empty() && last->first.first == cut.memory && cut.sp < last->second) {
      last->second = std::max(last->second, cut.wanted_end);
    } else {
      ends_by_start[{cut.memory, cut.sp}] = cut.wanted_end;
    }
  }
  return ends_by_start;
}

DumpNeed DumpEstimator::Estimate(const Cuts& cuts) const {
  const std::map<Place, uint64_t> extents = KnownExtents();
  DumpNeed need;
  std::map<uint64_t, uint64_t> samples_by_bytes;
  uint64_t samples = 0;
  for (const auto& [cut, count] : cuts) {
    uint64_t end = std::prev(extents.upper_bound({cut.memory, cut.sp}))->second;
    DumpNeed::Basis basis = DumpNeed::kLowerBound;
    if (const std::optional<uint64_t> top = TopAbove(cut)) {
      end = *top;
      basis = DumpNeed::kMeasured;
    } else if (cut.mapping_end != 0 && cut.mapping_end - cut.sp <= cut.room) {
      end = cut.mapping_end;
      basis = DumpNeed::kUpperBound;
    }
    const uint64_t bytes = end - cut.sp;
    if (bytes > cut.room) {
      need.beyond_limit += count;
      need.deepest = std::max(need.deepest, bytes);
      continue;
    }
    need.basis = std::max(need.basis, basis);
    samples_by_bytes[bytes] += count;
    samples += count;
  }
  uint64_t covered = 0;
  for (const auto& [bytes, count] : samples_by_bytes) {
    if (covered * 10 < samples * 9) need.bytes_for_most = bytes;
    covered += count;
    need.bytes = bytes;
  }
  return need;
}

}  // namespace truestack
