// Turns the bytes of one record into a Record.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

class RecordDecoder {
 public:
  // `header` has at least one event and outlives the decoder.
  explicit RecordDecoder(const Header& header);

  // `bytes` is one whole record. An error gives the cause; the caller knows the place.
  absl::StatusOr<Record> Decode(Bytes bytes) const;

 private:
  const Event* EventOfSample(const ByteReader& body) const;
  uint64_t TrailingTime(const ByteReader& body) const;
  const Event* EventWithId(uint64_t id) const;

  const Header& header_;
  absl::flat_hash_map<uint64_t, const Event*> events_by_id_;
};

}  // namespace truestack::perf
