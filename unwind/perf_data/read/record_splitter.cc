#include "unwind/perf_data/read/record_splitter.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/format.h"

namespace truestack::perf {
namespace {

// The formats, which are all we need of tracing data, come first.
constexpr uint64_t kMaxTracingData = 8 << 20;

bool IsCompressed(uint32_t type) { return type == kRecordCompressed || type == kRecordCompressed2; }

// What follows a record without counting in its size.
uint64_t PayloadSize(StoredRecord record) {
  if (record.type == kRecordAuxtrace) return record.body.U64();
  // A longer one is from an old simpleperf, which puts the payload inside.
  if (record.type == kRecordTracingData && record.bytes.size() <= 16) return record.body.U32();
  return 0;
}

std::string ImpossibleSize(uint64_t size) {
  return absl::StrCat("a record has the impossible size ", size);
}

}  // namespace

// Expands the one zstd stream that runs through a file's compressed records, a little at a time.
class Decompressor {
 public:
  Decompressor();

  // `chunk` must last until Peek() comes up short.
  void Feed(Bytes chunk) { chunk_ = chunk; }

  // The next `size` bytes, which is at most kMaxRecordSize, or fewer if it needs another chunk.
  // They last until the next Peek().
  absl::StatusOr<Bytes> Peek(size_t size);
  // `size` is at most what Peek() just gave.
  void Skip(size_t size) { begin_ += size; }
  bool has_leftover() const { return begin_ != end_; }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_;
  Bytes chunk_;
  bool may_hold_output_ = false;
  std::vector<uint8_t> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

Decompressor::Decompressor()
    : context_(ZSTD_createDCtx(), ZSTD_freeDCtx), buffer_(2 * kMaxRecordSize) {}

absl::StatusOr<Bytes> Decompressor::Peek(size_t size) {
  while (end_ - begin_ < size && (!chunk_.empty() || may_hold_output_)) {
    if (context_ == nullptr) return absl::ResourceExhaustedError("no memory for zstd");
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    ZSTD_inBuffer in = {chunk_.data(), chunk_.size(), 0};
    ZSTD_outBuffer out = {buffer_.data(), buffer_.size(), end_};
    // zstd refuses a window over 128 MiB, which is what perf's highest level uses.
    const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
      return absl::ResourceExhaustedError("no memory for zstd");
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
      return absl::ResourceExhaustedError("compressed with a window of more than 128 MiB");
    if (ZSTD_isError(result)) {
      return absl::DataLossError(
          absl::StrCat("damaged compressed data: ", ZSTD_getErrorName(result)));
    }
    chunk_ = chunk_.subspan(in.pos);
    end_ = out.pos;
    may_hold_output_ = out.pos == out.size;
  }
  return Bytes(buffer_).subspan(begin_, std::min(size, end_ - begin_));
}

RecordSplitter::RecordSplitter(Input& input, std::endian order, std::optional<uint64_t> end)
    : input_(input), order_(order), end_(end) {}

RecordSplitter::~RecordSplitter() = default;

StoredRecord RecordSplitter::Describe(Bytes bytes, uint64_t offset) const {
  ByteReader in(bytes, order_);
  StoredRecord record = {.type = in.U32(), .misc = in.U16(), .bytes = bytes, .offset = offset};
  in.Skip(2);
  record.body = in.Slice(in.remaining());
  return record;
}

absl::StatusOr<std::optional<StoredRecord>> RecordSplitter::Next() {
  while (true) {
    if (in_chunk_) {
      auto record = NextDecompressed();
      if (!record.ok() || record->has_value()) return record;
      in_chunk_ = false;
    }
    ASSIGN_OR_RETURN(const std::optional<StoredRecord> record, NextInInput());
    if (!record.has_value()) is_cut_ |= decompressor_ != nullptr && decompressor_->has_leftover();
    if (!record.has_value() || !IsCompressed(record->type)) return record;
    RETURN_IF_ERROR(StartChunk(*record));
  }
}

absl::StatusOr<std::optional<StoredRecord>> RecordSplitter::NextInInput() {
  ASSIGN_OR_RETURN(const uint64_t skipped, input_.Skip(record_size_));
  is_cut_ |= skipped < std::exchange(record_size_, 0);
  const uint64_t offset = input_.position();
  if (is_cut_ || offset == end_) return std::nullopt;

  ASSIGN_OR_RETURN(const Bytes header, input_.Peek(kRecordHeaderSize));
  if (header.size() < kRecordHeaderSize && !end_.has_value()) {
    is_cut_ = !header.empty();
    return std::nullopt;
  }
  const uint64_t room = end_.value_or(UINT64_MAX) - offset;
  const uint16_t size = ByteReader(header, order_).At(6).U16();
  if (size < kRecordHeaderSize || size > room) return input_.Damage(offset, ImpossibleSize(size));

  ASSIGN_OR_RETURN(Bytes bytes, input_.Peek(size));
  const StoredRecord record = Describe(bytes, offset);
  if (record.type == 0) return input_.Damage(offset, "a record has the impossible type 0");
  is_cut_ = bytes.size() < size;
  // Part of a compressed record may still hold whole samples.
  if (is_cut_ && !IsCompressed(record.type)) return std::nullopt;

  const uint64_t payload = PayloadSize(record);
  if (payload > room - size) return input_.Damage(offset, ImpossibleSize(payload));
  record_size_ = size + payload;
  if (record.type != kRecordTracingData) return record;
  ASSIGN_OR_RETURN(bytes, input_.Peek(std::min(record_size_, kMaxTracingData)));
  return Describe(bytes, offset);
}

absl::StatusOr<Bytes> RecordSplitter::NextPayload(const StoredRecord& record) {
  constexpr uint64_t kPiece = 64 << 10;
  if (record.was_compressed) return Bytes();
  if (input_.position() == record.offset) payload_given_ = record.bytes.size();
  RETURN_IF_ERROR(input_.Skip(payload_given_).status());
  record_size_ -= payload_given_;
  ASSIGN_OR_RETURN(const Bytes piece, input_.Peek(std::min(record_size_, kPiece)));
  payload_given_ = piece.size();
  return piece;
}

absl::Status RecordSplitter::StartChunk(const StoredRecord& record) {
  ByteReader body = record.body;
  // The second kind is padded, so it states its size.
  uint64_t size = record.type == kRecordCompressed2 ? body.U64() : body.remaining();
  if (is_cut_) size = std::min<uint64_t>(size, body.remaining());
  const Bytes chunk = body.Take(size);
  if (!body.ok() && !is_cut_) return input_.Damage(record.offset, ImpossibleSize(size));
  if (decompressor_ == nullptr) decompressor_ = std::make_unique<Decompressor>();
  decompressor_->Feed(chunk);
  in_chunk_ = true;
  return absl::OkStatus();
}

absl::StatusOr<Bytes> RecordSplitter::PeekDecompressed(size_t size) {
  absl::StatusOr<Bytes> bytes = decompressor_->Peek(size);
  if (bytes.ok()) return bytes;
  return input_.Damage(input_.position(), std::string(bytes.status().message()));
}

absl::StatusOr<std::optional<StoredRecord>> RecordSplitter::NextDecompressed() {
  const uint64_t offset = input_.position();
  ASSIGN_OR_RETURN(const Bytes header, PeekDecompressed(kRecordHeaderSize));
  if (header.size() < kRecordHeaderSize) return std::nullopt;
  const uint16_t size = ByteReader(header, order_).At(6).U16();
  if (size < kRecordHeaderSize)
    return input_.Damage(offset, ImpossibleSize(size) + " once expanded");

  ASSIGN_OR_RETURN(const Bytes bytes, PeekDecompressed(size));
  if (bytes.size() < size) return std::nullopt;
  decompressor_->Skip(size);
  StoredRecord record = Describe(bytes, offset);
  if (record.type == 0 || IsCompressed(record.type) || PayloadSize(record) != 0) {
    return input_.Damage(offset,
                         absl::StrCat("compressed data holds a record of type ", record.type));
  }
  record.was_compressed = true;
  return record;
}

}  // namespace truestack::perf
