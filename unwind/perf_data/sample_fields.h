// Cuts a stored sample at the fields that a capture decides, so that they can be replaced.
#pragma once

#include "unwind/perf_data/records.h"

namespace truestack::perf {

// In their stored order, after the record's header. A field that the event lacks is empty.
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
