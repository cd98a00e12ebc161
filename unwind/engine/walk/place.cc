#include "unwind/engine/walk/place.h"

#include <dwarf.h>

namespace truestack {
namespace {

bool IsNear(int64_t offset) { return offset == static_cast<int16_t>(offset); }

bool IsNearSlot(const Location& location) {
  return location.is_slot() && location.operand != 0 && IsNear(location.operand);
}

// N, if the expression is FP + N followed by exactly `rest`.
std::optional<int64_t> OffsetFromFp(const Architecture& arch, const Rule& rule, int32_t expression,
                                    std::string_view rest) {
  ByteReader block = ByteReader(rule.expressions).At(expression);
  ByteReader in = block.Slice(block.Uleb());
  const bool is_from_fp = in.U8() == DW_OP_breg0 + arch.fp;
  const int64_t offset = in.Sleb();
  return is_from_fp && in.ok() && AsText(in.Rest()) == rest ? std::optional(offset) : std::nullopt;
}

}  // namespace

void Shortcut::Summarize(const Architecture& arch, const Rule& whole) {
  rule = whole.stop == Stop::kOutermost && !whole.may_be_overwritten ? kOutermost : kOther;
  method = whole.method;
  if (whole.stop || whole.may_be_overwritten || whole.is_signal_frame ||
      !IsNearSlot(whole.return_address) || whole.Find(arch.sp) != nullptr) {
    return;
  }
  const Location* fp = whole.Find(arch.fp);
  if (whole.cfa_is_expression) {
    constexpr char kDereference[] = {DW_OP_deref, 0};
    const std::optional<int64_t> saved_cfa =
        OffsetFromFp(arch, whole, whole.cfa_offset, kDereference);
    if (!saved_cfa || !IsNear(*saved_cfa) || fp == nullptr || fp->kind != Location::kAtExpression ||
        OffsetFromFp(arch, whole, fp->operand, "") != 0) {
      return;
    }
    rule = kRealigned;
    cfa_offset = static_cast<int16_t>(*saved_cfa);
  } else {
    if ((whole.cfa_register != arch.sp && whole.cfa_register != arch.fp) ||
        !IsNear(whole.cfa_offset) || (fp != nullptr && !IsNearSlot(*fp))) {
      return;
    }
    rule = whole.cfa_register == arch.sp ? kFromSp : kFromFp;
    cfa_offset = static_cast<int16_t>(whole.cfa_offset);
    saved_fp = static_cast<int16_t>(fp == nullptr ? 0 : fp->operand);
  }
  return_address = static_cast<int16_t>(whole.return_address.operand);
  deepest_slot = -std::min({int{return_address}, int{saved_fp}, 0});
}

}  // namespace truestack
