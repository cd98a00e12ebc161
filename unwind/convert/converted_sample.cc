#include "unwind/convert/converted_sample.h"

#include <algorithm>

#include "unwind/engine/walk/finished_chain.h"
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

// Whether a marker says something of the chain that the engine does not follow: that a part is
// deferred, or a guest's or a hypervisor's, or that the user's part starts anew.
bool HasForeignMarker(const perf::Words& chain) {
  // Every marker so far is a multiple of this. The garbage that a broken frame-pointer chain ends
  // with, such as -1, seldom is.
  constexpr uint64_t kMarkerStep = 32;
  bool in_user = false;
  for (size_t index = 0; index < chain.size(); ++index) {
    const uint64_t entry = chain[index];
    if (entry < perf::kContextLimit) continue;
    const bool is_foreign = in_user ? entry % kMarkerStep == 0
                                    : entry != perf::kContextUser && entry != perf::kContextKernel;
    if (is_foreign) return true;
    in_user |= entry == perf::kContextUser;
  }
  return false;
}

// perf looks for the marker and its cookie at the very end.
bool IsDeferred(const perf::Words& chain) {
  return chain.size() >= 2 && chain[chain.size() - 2] == perf::kContextUserDeferred;
}

}  // namespace

// Returns the sample's kMiscConverted bits.
uint16_t SampleConverter::FinishChain(const perf::Sample& sample, const Stack& stack,
                                      size_t max_entries) {
  const size_t user_begin = SplitChain(sample).user.begin;
  if (!HasForeignMarker(sample.callchain)) {
    chain_.resize(std::min(chain_.size(), EntriesBeforeUser(sample)));
  } else if (user_begin != 0) {
    chain_.resize(std::min(chain_.size(), user_begin - 1));
  }
  if (chain_.empty() && sample.cpu_mode == perf::kMiscKernel)
    chain_ = {perf::kContextKernel, sample.ip};
  chain_.resize(std::min(chain_.size(), max_entries));
  const std::span<const Frame> frames = UserFrames(sample, stack);
  const bool minus_one =
      sample.is_shown_minus_one() || std::ranges::any_of(frames, ReturnsToAnotherFunction);
  return WriteFinishedChain(frames, stack.stop, minus_one, max_entries, chain_);
}

absl::StatusOr<Bytes> SampleConverter::Convert(const perf::Record& record, const Stack& stack) {
  const auto& sample = std::get<perf::Sample>(record.body);
  if (!sample.stack.empty() && stack.stop == Stop::kUnknownArchitecture) {
    return absl::UnimplementedError(
        "a sample has stack bytes of an architecture that is not known, so its callers would be "
        "lost; if it is one of " +
        ArchitectureNames() + ", give its binaries with --symfs");
  }
  if (!sample.stack.empty() && IsDeferred(sample.callchain)) {
    return absl::UnimplementedError(
        "a sample has both stack bytes and a deferred callchain, and one would be lost");
  }

  const perf::SampleFields fields = perf::FieldsOf(record, out_.order());
  const size_t room = perf::kMaxRecordSize - fields.size_of_others();
  const size_t max_entries = std::max<size_t>(room / 8, 1) - 1;
  chain_.resize(std::min(sample.callchain.size(), max_entries));
  for (size_t index = 0; index < chain_.size(); ++index) chain_[index] = sample.callchain[index];
  const bool keeps_chain = sample.stack.empty() && HasForeignMarker(sample.callchain);
  const uint16_t mark = keeps_chain ? sample.converted : FinishChain(sample, stack, max_entries);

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
