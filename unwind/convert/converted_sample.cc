#include "unwind/convert/converted_sample.h"

#include <algorithm>

#include "unwind/engine/finished_chain.h"
#include "unwind/perf_data/sample_fields.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

// perf looks a callchain's addresses up as they are, so it would name the wrong function after a
// call that is the last instruction of its own.
bool ReturnsToAnotherFunction(const Frame& frame) {
  if (!frame.is_return_address) return false;
  const std::optional<FrameName> call = NameAt(frame.module, frame.instruction_offset());
  const std::optional<FrameName> next = NameAt(frame.module, frame.file_offset);
  return next ? next->offset == 0 : call.has_value();
}

}  // namespace

Bytes SampleConverter::Convert(const perf::Record& record, const Stack& stack) {
  const auto& sample = std::get<perf::Sample>(record.body);
  const perf::SampleFields fields = perf::FieldsOf(record, out_.order());

  chain_.resize(EntriesBeforeUser(sample));
  for (size_t index = 0; index < chain_.size(); ++index) chain_[index] = sample.callchain[index];
  if (chain_.empty() && sample.cpu_mode == perf::kMiscKernel)
    chain_ = {perf::kContextKernel, sample.ip};

  const size_t room = perf::kMaxRecordSize - fields.size_of_others();
  const size_t max_entries = std::max<size_t>(room / 8, 1) - 1;
  chain_.resize(std::min(chain_.size(), max_entries));
  const std::span<const Frame> frames = UserFrames(sample, stack);
  const bool minus_one =
      sample.is_shown_minus_one() || std::ranges::any_of(frames, ReturnsToAnotherFunction);
  const uint16_t mark = WriteFinishedChain(frames, stack.stop, minus_one, max_entries, chain_);

  const uint16_t misc = ByteReader(record.bytes, out_.order()).At(4).U16();
  out_.Clear();
  out_.U32(perf::kRecordSample).U16((misc & ~perf::kMiscConverted) | mark).U16(0);
  out_.Append(fields.before_callchain).U64(chain_.size());
  for (const uint64_t entry : chain_) out_.U64(entry);
  out_.Append(fields.before_registers).Append(fields.before_stack).Append(fields.after_stack);
  out_.PatchU16(6, out_.size());
  return out_.bytes();
}

}  // namespace truestack
