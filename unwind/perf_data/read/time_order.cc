#include "unwind/perf_data/read/time_order.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace truestack::perf {

RecordStore::Copy RecordStore::Keep(Bytes bytes) {
  if (blocks_.empty() || blocks_[current_].bytes.size() + bytes.size() > kBlockSize) StartBlock();
  Block& block = blocks_[current_];
  ++block.records;
  return {&*block.bytes.insert(block.bytes.end(), bytes.begin(), bytes.end()), current_};
}

void RecordStore::Release(uint32_t block) {
  if (--blocks_[block].records > 0) return;
  blocks_[block].bytes.clear();
  if (block != current_) free_.push_back(block);
}

void RecordStore::StartBlock() {
  if (free_.empty()) {
    current_ = blocks_.size();
    blocks_.emplace_back().bytes.reserve(kBlockSize);
  } else {
    current_ = free_.back();
    free_.pop_back();
  }
}

TimeOrder::TimeOrder(Limits limits) : limits_(limits) {
  constexpr size_t kEnoughForASmallFile = 1024;
  entries_.reserve(std::min(limits.records, kEnoughForASmallFile));
}

void TimeOrder::Add(std::optional<uint64_t> time, Bytes bytes, bool copy) {
  if (time.has_value()) {
    newest_ = std::max(newest_, *time);
    for (Entry& entry : std::span(entries_).last(std::exchange(untimed_at_end_, 0)))
      entry.time = *time;
  } else {
    ++untimed_at_end_;
  }
  const RecordStore::Copy kept =
      copy ? store_.Keep(bytes) : RecordStore::Copy{bytes.data(), kNoBlock};
  // Room that is never used costs no memory, whereas growing would hold two large arrays at once.
  if (entries_.size() == entries_.capacity()) entries_.reserve(limits_.records);
  entries_.push_back({time.value_or(newest_), added_++, kept.data,
                      static_cast<uint32_t>(bytes.size()), kept.block});
  if (entries_.size() >= limits_.records || store_.size() > limits_.copied_bytes) {
    Sort();
    ready_ = (entries_.size() + 1) / 2;
  }
}

// perf drains each CPU's buffer once per round. So when a round ends, nothing older than the newest
// record of the round before can still come.
void TimeOrder::EndRound() {
  Sort();
  const uint64_t limit = std::exchange(newest_of_last_round_, newest_);
  ready_ = std::ranges::upper_bound(entries_, limit, {}, &Entry::time) - entries_.begin();
}

void TimeOrder::Finish() {
  Sort();
  ready_ = entries_.size();
}

void TimeOrder::Pop() {
  if (is_copy()) store_.Release(entries_[next_].block);
  // The fields before a sample's dump, and the size after it, are about to be read again.
  constexpr size_t kRecordsAhead = 4;
  constexpr uint32_t kBeforeDump = 320;
  if (next_ + kRecordsAhead < ready_) {
    const Entry& ahead = entries_[next_ + kRecordsAhead];
    for (uint32_t at = 0; at < std::min(ahead.size, kBeforeDump); at += 64)
      __builtin_prefetch(ahead.data + at);
    __builtin_prefetch(ahead.data + ahead.size - 1);
  }
  if (++next_ < ready_) return;
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<ptrdiff_t>(ready_));
  next_ = ready_ = 0;
}

// Unlike std::stable_sort(), this allocates nothing.
void TimeOrder::Sort() {
  untimed_at_end_ = 0;
  const auto earlier = [](const Entry& a, const Entry& b) {
    return std::tie(a.time, a.sequence) < std::tie(b.time, b.sequence);
  };
  if (!std::ranges::is_sorted(entries_, earlier)) std::ranges::sort(entries_, earlier);
}

}  // namespace truestack::perf
