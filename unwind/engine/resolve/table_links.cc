#include "unwind/engine/resolve/table_links.h"

#include <dwarf.h>

namespace truestack {
namespace {

// GCC copies the return address into a realigned frame, so that it still has a record.
bool HasRealignedRecord(const Architecture& arch, const Rule& rule) {
  const Location* saved_fp = rule.Find(arch.fp);
  if (arch.has_lr() || !rule.cfa_is_expression || saved_fp == nullptr ||
      saved_fp->kind != Location::kAtExpression)
    return false;
  ByteReader expression = ByteReader(rule.expressions).At(saved_fp->operand);
  return expression.Uleb() == 2 && expression.U8() == DW_OP_breg0 + arch.fp &&
         expression.Sleb() == 0;
}

}  // namespace

FrameLinks LinksOfRule(const Architecture& arch, const Rule& rule) {
  FrameLinks links = {.is_outermost = rule.stop == Stop::kOutermost};
  if (rule.stop == Stop::kSwitchingStacks) links.frame_pointer = FrameLinks::kOtherUse;
  if (!rule.stop && HasRealignedRecord(arch, rule)) links.frame_pointer = FrameLinks::kOwnRecord;
  if (rule.stop || rule.cfa_is_expression) return links;

  const Location& return_address = rule.return_address;
  links.return_address_in_lr =
      return_address.kind == Location::kInRegister && return_address.operand == arch.lr;
  if (rule.cfa_register == arch.sp) links.cfa_from_sp = rule.cfa_offset;

  const Location* saved_fp = rule.Find(arch.fp);
  const auto is_at = [&](const Location& location, int offset_from_fp) {
    return location.is_slot() && int64_t{rule.cfa_offset} + location.operand == offset_from_fp;
  };
  if (saved_fp == nullptr || (saved_fp->kind == Location::kPushed && links.cfa_from_sp &&
                              int64_t{rule.cfa_offset} + saved_fp->operand < 0)) {
    links.frame_pointer = FrameLinks::kInherited;
  } else if (rule.cfa_register == arch.fp) {
    const bool is_record = is_at(*saved_fp, arch.frame_record.next) &&
                           is_at(return_address, arch.frame_record.return_address);
    links.frame_pointer = is_record ? FrameLinks::kOwnRecord : FrameLinks::kOtherUse;
    links.cfa_from_fp = rule.cfa_offset;
  }
  return links;
}

}  // namespace truestack
