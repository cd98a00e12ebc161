// Puts the records of one file in time order, in bounded memory. Equal times keep their order.
#pragma once

#include <optional>
#include <vector>

#include "unwind/io/byte_reader.h"

namespace truestack::perf {

// Keeps copies of records that wait for their turn, in blocks that are used again and again.
class RecordStore {
 public:
  static constexpr size_t kBlockSize = 256 << 10;

  struct Copy {
    const uint8_t* data;
    uint32_t block;
  };

  // `bytes` is at most a block long. The copy lasts until its Release().
  Copy Keep(Bytes bytes);
  void Release(uint32_t block);

  // The size of the blocks that hold a record.
  size_t size() const { return (blocks_.size() - free_.size()) * kBlockSize; }

 private:
  struct Block {
    std::vector<uint8_t> bytes;
    uint32_t records = 0;
  };

  void StartBlock();

  std::vector<Block> blocks_;
  std::vector<uint32_t> free_;
  uint32_t current_ = 0;
};

class TimeOrder {
 public:
  // How much may wait. At either limit, the older half goes ahead without proof that it is next.
  struct Limits {
    size_t records;
    size_t copied_bytes;
  };

  explicit TimeOrder(Limits limits);

  // These three are for when nothing is ready. A record with no time stays just ahead of the next
  // one that has one. Without `copy`, `bytes` must last until the record's Pop().
  void Add(std::optional<uint64_t> time, Bytes bytes, bool copy);
  void EndRound();
  void Finish();

  // The rest is about the oldest record, once it is ready.
  bool is_ready() const { return next_ < ready_; }
  uint64_t time() const { return entries_[next_].time; }
  Bytes bytes() const { return {entries_[next_].data, entries_[next_].size}; }
  bool is_copy() const { return entries_[next_].block != kNoBlock; }
  void Pop();

 private:
  static constexpr uint32_t kNoBlock = UINT32_MAX;

  struct Entry {
    uint64_t time;
    uint64_t sequence;
    const uint8_t* data;
    uint32_t size;
    uint32_t block;
  };

  void Sort();

  Limits limits_;
  RecordStore store_;
  std::vector<Entry> entries_;
  size_t next_ = 0;
  size_t ready_ = 0;
  size_t untimed_at_end_ = 0;
  uint64_t added_ = 0;
  uint64_t newest_ = 0;
  uint64_t newest_of_last_round_ = 0;
};

}  // namespace truestack::perf
