#include "unwind/perf_data/read/data_file.h"

#include <algorithm>

#include "unwind/io/status_macros.h"

namespace truestack::perf {
namespace {

// For the whole recording.
constexpr size_t kMaxWaitingRecords = 512 << 10;
constexpr size_t kMaxCopiedBytes = 48 << 20;
constexpr size_t kMaxResidentBytes = 8 << 20;
// The files of a larger directory each get as much as if there were this many.
constexpr size_t kMaxShares = 64;

size_t Share(size_t total, size_t file_count) { return total / std::min(file_count, kMaxShares); }

}  // namespace

DataFile::DataFile(std::unique_ptr<Input> input, std::optional<uint64_t> end, size_t file_count,
                   HeaderBuilder& builder, Omissions& omissions)
    : input_(std::move(input)),
      file_(dynamic_cast<FileInput*>(input_.get())),
      mapped_(dynamic_cast<MappedInput*>(input_.get())),
      begin_(input_->position()),
      end_(end),
      limits_{Share(kMaxWaitingRecords, file_count), Share(kMaxCopiedBytes, file_count)},
      builder_(builder),
      omissions_(omissions) {
  if (mapped_ != nullptr) mapped_->set_resident_limit(Share(kMaxResidentBytes, file_count));
  Start();
}

void DataFile::Start() {
  splitter_ = std::make_unique<RecordSplitter>(*input_, builder_.header().byte_order, end_);
  order_ = std::make_unique<TimeOrder>(limits_);
  status_ = absl::OkStatus();
  ended_ = false;
  waiting_in_place_ = records_read_ = 0;
}

bool DataFile::Rewind() {
  if (file_ == nullptr) return false;
  file_->Seek(begin_);
  Start();
  return true;
}

std::optional<uint64_t> DataFile::total_bytes() const {
  if (file_ == nullptr) return std::nullopt;
  return end_.value_or(file_->size()) - begin_;
}

void DataFile::ReadPreamble() {
  while (in_preamble_ && !ended_ && !order_->is_ready()) ReadRecord();
}

bool DataFile::HasNext() {
  while (!ended_ && !order_->is_ready()) ReadRecord();
  return order_->is_ready();
}

void DataFile::Pop() {
  if (!order_->is_copy()) {
    mapped_->Touch(order_->bytes());
    waiting_in_place_ -= order_->bytes().size();
  }
  order_->Pop();
}

void DataFile::ReadRecord() {
  const absl::StatusOr<std::optional<StoredRecord>> next = splitter_->Next();
  if (!next.ok()) {
    status_ = next.status();
  } else if (const std::optional<StoredRecord>& stored = *next; stored.has_value()) {
    const uint64_t known = records_ever_read_;
    is_queued_ = false;
    const absl::Status accepted = Accept(*stored);
    if (!accepted.ok()) {
      status_ = input_->Damage(stored->offset, std::string(accepted.message()));
    } else if (tap_ != nullptr && records_ever_read_ > known) {
      status_ = tap_->OnRecord(*stored, is_queued_, *splitter_);
    }
    if (status_.ok()) return;
  }
  ended_ = true;
  order_->Finish();
}

absl::Status DataFile::Accept(const StoredRecord& stored) {
  const bool is_new = ++records_read_ > records_ever_read_;
  if (stored.was_compressed) builder_.header().compressed = true;
  if (stored.type == kRecordSample || stored.type == kRecordFinishedInit) in_preamble_ = false;

  if (stored.type == kRecordFinishedRound) {
    order_->EndRound();
  } else if (IsHeaderRecord(stored.type)) {
    if (is_new) RETURN_IF_ERROR(builder_.AddHeaderRecord(stored));
  } else if (const auto record = builder_.decoder().Decode(stored.bytes); record.ok()) {
    if (is_new) omissions_.NoteRecord(stored, *record, builder_.header());
    // Without its payload, the record of a hardware trace is of use to no one.
    if (stored.type != kRecordAuxtrace) Enqueue(stored, *record);
  } else if (absl::IsNotFound(record.status())) {
    if (is_new) omissions_.NoteUndeclaredSample();
  } else {
    return record.status();
  }
  if (is_new) records_ever_read_ = records_read_;
  return absl::OkStatus();
}

void DataFile::Enqueue(const StoredRecord& stored, const Record& record) {
  // perf gives some of the records that it makes up a time of -1.
  const bool has_time = record.has_time && record.time != UINT64_MAX;
  const bool copy = mapped_ == nullptr || stored.was_compressed;
  is_queued_ = true;
  if (!copy) waiting_in_place_ += stored.bytes.size();
  order_->Add(has_time ? std::optional(record.time) : std::nullopt, stored.bytes, copy);
}

}  // namespace truestack::perf
