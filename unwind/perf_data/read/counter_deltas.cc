#include "unwind/perf_data/read/counter_deltas.h"

#include <utility>

namespace truestack::perf {
namespace {

constexpr int32_t kAnyThread = -1;

constexpr uint64_t kFieldsBeforeCounters = kSampleIdentifier | kSampleIp | kSampleTid |
                                           kSampleTime | kSampleAddr | kSampleId | kSampleStreamId |
                                           kSampleCpu | kSamplePeriod;

size_t SizeOf(uint64_t fields) { return sizeof(uint64_t) * std::popcount(fields); }

}  // namespace

const Record& CounterDeltas::Weigh(const Record& record) {
  if (std::holds_alternative<Exit>(record.body)) totals_.erase(record.tid);
  const auto* sample = std::get_if<Sample>(&record.body);
  if (sample == nullptr) return record;
  const Event& event = *sample->event;
  // Without IDs nothing says whose the totals are, and perf refuses the recording.
  if (!(event.sample_fields & kSampleRead) || !(event.read_format & kReadId)) return record;

  // The threads that inherit a counter share its ID, but each has a total of its own.
  auto& totals = totals_[(event.flags & kFlagInherit) ? record.tid : kAnyThread];
  weighed_ = record;
  Sample& weighed = std::get<Sample>(weighed_.body);
  counts_.clear();

  // struct read_format. The times come once in a group, and after the value otherwise.
  ByteReader in = ByteReader(record.bytes, order_)
                      .At(kRecordHeaderSize + SizeOf(event.sample_fields & kFieldsBeforeCounters));
  const bool is_group = event.read_format & kReadGroup;
  const size_t times = SizeOf(event.read_format & (kReadTimeEnabled | kReadTimeRunning));
  uint64_t left = is_group ? in.U64() : 1;
  for (in.Skip(is_group ? times : 0); left > 0; --left) {
    const uint64_t total = in.U64();
    in.Skip(is_group ? 0 : times);
    const uint64_t id = in.U64();
    in.Skip(SizeOf(event.read_format & kReadLost));
    const Event* counted = decoder_.EventWithId(id);
    if (counted == nullptr) continue;
    const uint64_t before = std::exchange(totals[id], total);
    // A total that falls was reset.
    counts_.push_back({counted, total >= before ? total - before : total});
    if (counted == &event) weighed.period = counts_.back().count;
  }
  weighed.counts = counts_;
  return weighed_;
}

}  // namespace truestack::perf
