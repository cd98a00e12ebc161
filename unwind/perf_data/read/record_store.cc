#include "unwind/perf_data/read/record_store.h"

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

}  // namespace truestack::perf
