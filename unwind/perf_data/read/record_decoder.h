// Turns the bytes of one record into a Record, and finds where a sample's fields are stored.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

// Whether the records of two events can share a recording and still be decoded.
bool CanShareRecording(const Event& a, const Event& b);

// The user's part of the callchain of each earlier sample that ends in the cookie.
struct DeferredChain {
  uint64_t cookie;
  Words addresses;
};

DeferredChain DecodeDeferredChain(ByteReader& body);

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

// A stored sample, cut at the fields that a capture decides so that they can be replaced. They are
// in their stored order, after the record's header. A field that the event lacks is empty.
struct SampleFields {
  Bytes before_callchain;
  Bytes callchain;  // With its length.
  Bytes before_registers;
  Bytes registers;  // With their ABI.
  Bytes before_stack;
  Bytes stack;  // With both of its sizes.
  Bytes after_stack;

  // With the header.
  size_t size_of_others() const {
    return kRecordHeaderSize + before_callchain.size() + before_registers.size() +
           before_stack.size() + after_stack.size();
  }
  // The room for the dump, of which the kernel may have filled less.
  Bytes dump() const { return stack.size() <= 16 ? Bytes() : stack.subspan(8, stack.size() - 16); }
};

// `record` is a sample from the decoder.
SampleFields FieldsOf(const Record& record, std::endian order);

}  // namespace truestack::perf
