// Keeps copies of records that wait for their turn, in blocks that are used again and again.
#pragma once

#include <vector>

#include "unwind/io/byte_reader.h"

namespace truestack::perf {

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

}  // namespace truestack::perf
