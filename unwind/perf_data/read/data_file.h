// The records of one file of a recording, in time order.
#pragma once

#include <memory>
#include <optional>

#include "unwind/perf_data/read/file_layout.h"
#include "unwind/perf_data/read/header_builder.h"
#include "unwind/perf_data/read/input.h"
#include "unwind/perf_data/read/omissions.h"
#include "unwind/perf_data/read/tap.h"
#include "unwind/perf_data/read/time_order.h"

namespace truestack::perf {

class DataFile {
 public:
  // `input` is at the first record. It is one of `file_count`, which share the memory. Header
  // records go to `builder` and not to the caller.
  DataFile(std::unique_ptr<Input> input, std::optional<uint64_t> end, size_t file_count,
           HeaderBuilder& builder, Omissions& omissions);

  // `tap` may be null.
  void set_tap(Tap* tap) { tap_ = tap; }

  const Input& input() const { return *input_; }
  // Whether the data ended in the middle of a record.
  bool is_cut() const { return splitter_->is_cut(); }
  // The damage or error that ended the data early. What came before it is still given.
  const absl::Status& status() const { return status_; }

  // Reads up to the first sample, so that a pipe's header is complete.
  void ReadPreamble();

  // Reads until the oldest record is known. Returns false at the end.
  bool HasNext();
  uint64_t next_time() const { return order_->time(); }
  Bytes next_bytes() const { return order_->bytes(); }
  bool next_lasts() const { return !order_->is_copy(); }
  void Pop();

  // Goes back to the first record. Returns false for a pipe.
  bool Rewind();

  uint64_t consumed_bytes() const { return splitter_->position() - begin_ - waiting_in_place_; }
  std::optional<uint64_t> total_bytes() const;

 private:
  void Start();
  void ReadRecord();
  absl::Status Accept(const StoredRecord& stored);
  void Enqueue(const StoredRecord& stored, const Record& record);

  std::unique_ptr<Input> input_;
  FileInput* file_;      // The same, or null for a pipe.
  MappedInput* mapped_;  // The same, or null if records have to be copied.
  uint64_t begin_;
  std::optional<uint64_t> end_;
  TimeOrder::Limits limits_;
  HeaderBuilder& builder_;
  Omissions& omissions_;
  Tap* tap_ = nullptr;

  std::unique_ptr<RecordSplitter> splitter_;
  std::unique_ptr<TimeOrder> order_;
  absl::Status status_;
  bool in_preamble_ = true;
  bool ended_ = false;
  bool is_queued_ = false;  // Whether the last record read will be given.
  uint64_t waiting_in_place_ = 0;
  // After Rewind(), the records that were seen before must not count again.
  uint64_t records_read_ = 0;
  uint64_t records_ever_read_ = 0;
};

}  // namespace truestack::perf
