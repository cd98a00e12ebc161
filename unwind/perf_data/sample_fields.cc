#include "unwind/perf_data/sample_fields.h"

namespace truestack::perf {

SampleFields FieldsOf(const Record& record, std::endian order) {
  const Sample& sample = std::get<Sample>(record.body);
  ByteReader in(record.bytes.subspan(kRecordHeaderSize), order);
  const auto take_words = [&](SampleField field, uint64_t after_the_first) {
    return in.Take((sample.event->sample_fields & field) ? 8 + 8 * after_the_first : 0);
  };
  const auto next_word = [&] { return in.At(in.position()).U64(); };
  SampleFields fields;
  fields.before_callchain = in.Take(sample.callchain_offset);
  fields.callchain = take_words(kSampleCallchain, next_word());
  fields.before_registers = in.Take(sample.registers_offset - in.position());
  fields.registers = take_words(kSampleRegsUser, sample.registers.size());
  fields.before_stack = take_words(kSampleServerPids, next_word());
  fields.stack = in.Take(in.remaining() - sample.later_fields.size());
  fields.after_stack = in.Rest();
  return fields;
}

}  // namespace truestack::perf
