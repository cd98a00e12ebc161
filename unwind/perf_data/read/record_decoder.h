// Turns the bytes of one record into a Record.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

// Whether the records of two events can share a recording and still be decoded.
bool CanShareRecording(const Event& a, const Event& b);

class RecordDecoder {
 public:
  // `header` outlives the decoder.
  explicit RecordDecoder(const Header& header);

  // For an ID that `event`, one of the header's, gained after the decoder was made.
  void AddId(uint64_t id, const Event& event) { events_by_id_[id] = &event; }

  // `bytes` is one whole record. An error gives the cause; the caller knows the place. It is
  // NotFound for a sample of an event that is not declared.
  absl::StatusOr<Record> Decode(Bytes bytes) const;
  // Null if none is declared.
  const Event* EventWithId(uint64_t id) const;

 private:
  const Event* EventOfSample(const ByteReader& body) const;
  void DecodeTrailingTime(const ByteReader& body, Record& record) const;

  const Header& header_;
  absl::flat_hash_map<uint64_t, const Event*> events_by_id_;
};

}  // namespace truestack::perf
