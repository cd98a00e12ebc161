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

}  // namespace

Event DecodeEventAttr(ByteReader attr) {
  return {.type = attr.At(0).U32(),
          .config = attr.At(8).U64(),
          .period = attr.At(16).U64(),
          .sample_fields = attr.At(24).U64(),
          .read_format = attr.At(32).U64(),
          .flags = InBitFieldOrder(attr.At(40).U64(), attr.order()),
          .branch_sample_type = attr.At(72).U64(),
          .user_registers = attr.At(80).U64(),
          .user_stack_size = attr.At(88).U32(),
          .max_stack = attr.At(108).U16()};
}

void EncodeEventAttr(const Event& event, ByteWriter& out) {
  out.U32(event.type).U32(kEncodedAttrSize).U64(event.config).U64(event.period);
  out.U64(event.sample_fields)
      .U64(event.read_format)
      .U64(InBitFieldOrder(event.flags, out.order()));
  out.Zeros(24).U64(event.branch_sample_type).U64(event.user_registers).U32(event.user_stack_size);
  out.Zeros(16).U16(event.max_stack).Zeros(2);
}

}  // namespace truestack::perf
