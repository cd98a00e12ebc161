#include "unwind/engine/resolve/frame_links.h"

#include <dwarf.h>

#include <algorithm>

#include "unwind/engine/resolve/repairs.h"

namespace truestack {
namespace {

// GCC copies the return address into a realigned frame, so that it still has a record. The
// table shows it: the frame pointer points at its own saved value.
bool HasRealignedRecord(const Architecture& arch, const Rule& rule) {
  const Location* saved_fp = rule.Find(arch.fp);
  if (!arch.frame_record.tops_frame || !rule.cfa_is_expression || saved_fp == nullptr ||
      saved_fp->kind != Location::kAtExpression)
    return false;
  ByteReader expression = ByteReader(rule.expressions).At(saved_fp->operand);
  return expression.Uleb() == 2 && expression.U8() == DW_OP_breg0 + arch.fp &&
         expression.Sleb() == 0;
}

// Leaving the scope of an array, clang moves SP and only then stores the back chain there.
bool MendsBackChain(const CodeReader& code, CodeAddress at) {
  const std::optional<DecodedInstruction> instruction = code.Decode(at);
  return instruction &&
         std::ranges::any_of(instruction->operations, [&](const Operation& operation) {
           return operation.kind == Operation::kStore && operation.base == code.arch().sp &&
                  operation.offset == 0;
         });
}

}  // namespace

FrameLinks LinksOfRule(const Architecture& arch, const Rule& rule) {
  FrameLinks links = {.is_outermost = rule.stop == Stop::kOutermost, .evidence = rule.evidence};
  if (rule.stop == Stop::kSwitchingStacks) links.frame_pointer = FrameLinks::kOtherUse;
  if (!rule.stop && HasRealignedRecord(arch, rule)) {
    links.frame_pointer = FrameLinks::kOwnRecord;
    links.evidence.Add(Evidence::kRealignedRecord);
  }
  if (rule.stop || rule.cfa_is_expression) return links;

  const Location& return_address = rule.return_address;
  links.return_address_in_lr = rule.ReturnsThrough(arch.lr);
  if (rule.cfa_register == arch.sp) links.cfa_from_sp = rule.cfa_offset;

  if (arch.back_chain) {
    const bool has_frame = links.cfa_from_sp != 0;
    links.frame_pointer = has_frame ? FrameLinks::kOwnRecord : FrameLinks::kInherited;
    links.lacks_return_address =
        has_frame &&
        (!return_address.is_slot() || return_address.operand != arch.back_chain->return_address);
    return links;
  }

  if (rule.loses_registers) return links;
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

FrameLinks ResolveLinks(ModuleCode& code, const std::optional<TableEntry>& entry,
                        const CodePoint& point) {
  const Architecture& arch = code.reader().arch();
  Rule table = entry ? RuleWithoutSlips(code, *entry, point) : Rule::Stopping(Stop::kNoRule);
  if (table.stop != Stop::kNoRule)
    table = RepairedRule(code, *entry, point, std::move(table), RuleUse::kLinks);
  if (table.may_be_overwritten)
    return {.frame_pointer = FrameLinks::kOtherUse, .evidence = table.evidence};

  FrameLinks links = LinksOfRule(arch, table);
  // Even a compiler's tables lag behind an epilogue's loads.
  const bool may_lag = !point.is_return_address && code.reader().habits().restores_before_release;
  // A call overwrites LR, so such a table has left out a frame, and with it a link of a back chain.
  const bool hides_frame = arch.back_chain && point.is_return_address && links.return_address_in_lr;
  // Some compilers' tables give only the CFA. A register that has no rule may then have been saved.
  const bool may_omit_saves =
      !arch.back_chain && table.saved.empty() && links.cfa_from_sp > arch.pushed_by_call();
  const bool is_decisive =
      links.frame_pointer != FrameLinks::kUnknown && !may_lag && !hides_frame && !may_omit_saves;
  if (is_decisive || links.is_outermost || table.stop == Stop::kSwitchingStacks) return links;

  // All paths from an entry must agree on LR, whereas the way on to a return is certain by itself.
  if (arch.back_chain && !point.is_return_address) {
    if (MendsBackChain(code.reader(), point.at)) return {.frame_pointer = FrameLinks::kOtherUse};
    const Rule certain = code.rules().CertainRuleAt(point.at.address);
    const FrameLinks ahead = LinksOfRule(arch, certain);
    if (ahead.return_address_in_lr && ahead.frame_pointer == FrameLinks::kInherited) return ahead;
  }
  if (table.stop) {
    const std::optional<FrameLinks> from_start = code.rules().LinksAt(point);
    return from_start ? *from_start : LinksOfRule(arch, code.rules().RuleAt(point));
  }
  if (const FunctionAnalysis::Row* row = code.functions().RowAt(point.instruction())) {
    // A switch's case may be given the state of a later jump, by which the return address has been
    // stored. Passing over its slot is safe either way.
    const bool is_unstored =
        links.lacks_return_address && row->links.frame_pointer == FrameLinks::kOwnRecord;
    links = row->links;
    links.lacks_return_address |= is_unstored;
    links.evidence.Add(Evidence::kFromEntry);
  }
  return links;
}

}  // namespace truestack
