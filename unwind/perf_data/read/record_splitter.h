// Splits the data of one file into records, in the order they are stored, and expands those that
// are compressed.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"
#include "unwind/perf_data/read/input.h"

namespace truestack::perf {

class Decompressor;

struct StoredRecord {
  uint32_t type = 0;
  uint16_t misc = 0;
  Bytes bytes;  // With the header. For tracing data, with the payload too.
  ByteReader body;
  uint64_t offset = 0;  // In the file: its own, or that of the compressed record it came out of.
  bool was_compressed = false;
};

class RecordSplitter {
 public:
  // Reads from the input's position up to `end`, or without one, until the input ends.
  RecordSplitter(Input& input, std::endian order, std::optional<uint64_t> end);
  ~RecordSplitter();

  // Nothing at the end. Never a compressed record, but those inside it. The record's bytes last
  // until the next call, or like any of the input's bytes if it was not compressed.
  absl::StatusOr<std::optional<StoredRecord>> Next();

  // Takes the next piece of what follows `record`, the last one given, without being in its bytes.
  // Empty at the end. The record's bytes may not outlast the first call.
  absl::StatusOr<Bytes> NextPayload(const StoredRecord& record);

  // Once that is empty: whether the data ended before the payload did.
  bool lacks_payload() const { return !in_chunk_ && record_size_ > 0; }

  // Just past the last record given.
  uint64_t position() const { return input_.position() + record_size_; }
  // Whether the data ended in the middle of a record.
  bool is_cut() const { return is_cut_; }

 private:
  absl::StatusOr<std::optional<StoredRecord>> NextInInput();
  absl::StatusOr<std::optional<StoredRecord>> NextDecompressed();
  absl::StatusOr<Bytes> PeekDecompressed(size_t size);
  absl::Status StartChunk(const StoredRecord& record);
  StoredRecord Describe(Bytes bytes, uint64_t offset) const;

  Input& input_;
  std::endian order_;
  std::optional<uint64_t> end_;
  uint64_t record_size_ = 0;  // Of the record at the input's position, with its payload.
  uint64_t payload_given_ = 0;
  std::unique_ptr<Decompressor> decompressor_;
  bool in_chunk_ = false;
  bool is_cut_ = false;
};

}  // namespace truestack::perf
