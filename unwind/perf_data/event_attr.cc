#include "unwind/perf_data/event_attr.h"

namespace truestack::perf {
namespace {

// A big-endian compiler fills bit fields from the top bit down. This converts in either direction.
uint64_t InBitFieldOrder(uint64_t flags, std::endian order) {
  if (order == std::endian::little) return flags;
  uint64_t reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed |= (flags >> bit & 1) << (63 - bit);
  return reversed;
}

// The two bits of precise_ip are one number, so their reversal has to be undone.
uint64_t InPrecisionOrder(uint64_t flags, std::endian order) {
  constexpr uint64_t kPrecision = kFlagPreciseLow | kFlagPreciseHigh;
  const bool swap = order == std::endian::big && std::popcount(flags & kPrecision) == 1;
  return swap ? flags ^ kPrecision : flags;
}

}  // namespace

Event DecodeEventAttr(ByteReader attr) {
  return {.type = attr.At(0).U32(),
          .config = attr.At(8).U64(),
          .period = attr.At(16).U64(),
          .sample_fields = attr.At(24).U64(),
          .read_format = attr.At(32).U64(),
          .flags = InPrecisionOrder(InBitFieldOrder(attr.At(40).U64(), attr.order()), attr.order()),
          .branch_sample_type = attr.At(72).U64(),
          .user_registers = attr.At(80).U64(),
          .user_stack_size = attr.At(88).U32(),
          .max_stack = attr.At(108).U16(),
          .clock_id = attr.At(92).S32(),
          .breakpoint_type = attr.At(52).U32(),
          .breakpoint_address = attr.At(56).U64()};
}

void EncodeEventAttr(const Event& event, ByteWriter& out) {
  out.U32(event.type).U32(kEncodedAttrSize).U64(event.config).U64(event.period);
  out.U64(event.sample_fields)
      .U64(event.read_format)
      .U64(InBitFieldOrder(InPrecisionOrder(event.flags, out.order()), out.order()));
  out.Zeros(4).U32(event.breakpoint_type).U64(event.breakpoint_address).Zeros(8);
  out.U64(event.branch_sample_type).U64(event.user_registers).U32(event.user_stack_size);
  out.U32(event.clock_id).Zeros(12).U16(event.max_stack).Zeros(2);
}

}  // namespace truestack::perf
