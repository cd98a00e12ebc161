#include "unwind/engine/resolve/detours.h"

#include <algorithm>

#include "unwind/engine/code/stack_changes.h"
#include "unwind/engine/code/state_rule.h"
#include "unwind/engine/resolve/frame_links.h"
#include "unwind/engine/rule_expressions.h"

namespace truestack {
namespace {

// Another instruction with the same frame, but for what has been pushed since.
struct StandIn {
  std::optional<CodePoint> point;  // Nothing for the entry of any function.
  Evidence why;
  int32_t pushed = 0;
  int may_return_through = kNoRegister;
};

std::optional<StandIn> StandInForRetpoline(const CodeReader& code, uint64_t address) {
  const std::optional<Retpoline> found = code.idioms().RetpolineAround(address);
  if (!found) return std::nullopt;
  if (address == found->outer) return StandIn{CodePoint{{found->leap}}, Evidence::kRetpoline};
  const bool returns = found->target == kNoRegister;
  const bool has_pushed = address == found->landing || (address == found->last && !returns);
  StandIn stand_in = {.why = Evidence::kRetpoline,
                      .pushed = has_pushed ? code.arch().word_size : 0};
  // One that returns, or that has just been called, has the return address at SP. A jump may be
  // from anywhere in a function.
  if (returns || found->outer != 0) return stand_in;
  stand_in.point = CodePoint{{found->start}};
  if (found->may_return) stand_in.may_return_through = found->target;
  return stand_in;
}

// The rule of a private routine gives back the registers as they were at its call, LR among them.
// So its caller is read as if it had been sampled there.
std::optional<StandIn> StandInForPrivateCall(const CodeReader& code, CodeAddress return_address) {
  const std::optional<DecodedInstruction> call = code.CallBefore(return_address);
  if (!call || !call->links_in_alternate) return std::nullopt;
  return StandIn{CodePoint{{return_address.address - call->size}}, Evidence::kPrivateCall};
}

std::optional<StandIn> FindStandIn(const CodeReader& code, const CodePoint& point) {
  if (!point.is_return_address)
    return code.habits().has_retpolines ? StandInForRetpoline(code, point.at.address)
                                        : std::nullopt;
  if (code.arch().alternate_lr == kNoRegister) return std::nullopt;
  return StandInForPrivateCall(code, point.at);
}

Rule AfterPush(const Architecture& arch, Rule rule, int32_t pushed) {
  if (pushed == 0 || (rule.stop && rule.candidates == nullptr)) return rule;
  if (rule.candidates != nullptr) {
    return Rule::OneOf(AfterPush(arch, rule.candidates->front(), pushed),
                       AfterPush(arch, rule.candidates->back(), pushed));
  }
  // An expression may count from SP.
  if (rule.cfa_is_expression || rule.own_expressions != nullptr)
    return Rule::Stopping(Stop::kAmbiguousCode, rule.evidence);
  if (rule.cfa_register != arch.sp) return rule;
  // The push has overwritten a slot that was popped.
  const auto is_popped = [&](const Location& saved) {
    return saved.kind == Location::kPushed && int64_t{rule.cfa_offset} + saved.operand < 0;
  };
  rule.saved.erase(std::remove_if(rule.saved.begin(), rule.saved.end(), is_popped),
                   rule.saved.end());
  rule.cfa_offset = static_cast<int32_t>(int64_t{rule.cfa_offset} + pushed);
  return rule;
}

// The function has popped its return address into the register, and some arguments too. How many is
// not known, so this rule can only keep the walk from taking the other.
Rule RuleOfReturnThrough(const Architecture& arch, int reg) {
  Rule rule = {.method = Method::kCode,
               .cfa_register = static_cast<uint8_t>(arch.sp),
               .return_address = {Location::kInRegister, static_cast<uint8_t>(arch.pc), reg}};
  rule.MarkOverwritten(Evidence::kRetpoline);
  return rule;
}

// GCC describes the push of an inline retpoline as if its function had no frame, and never takes
// that back. So the rest of the entry is wrong.
bool FollowsInlineRetpoline(const CodeReader& code, const std::optional<TableEntry>& entry,
                            const CodePoint& point) {
  return entry && code.habits().has_retpolines &&
         code.idioms().HasRetpolineWithin(entry->start, point.at.address);
}

bool CanBeInPrivateRoutine(const Architecture& arch, const DecodedInstruction& instruction) {
  return instruction.flow == Flow::kNext && !instruction.is_syscall &&
         !instruction.Sets(arch.alternate_lr);
}

bool RunsOnToPrivateReturn(const CodeReader& code, CodeAddress at) {
  const Architecture& arch = code.arch();
  for (int count = 0; count < kLongestPrivateRoutine; ++count) {
    const std::optional<DecodedInstruction> next = code.Decode(at);
    if (!next) break;
    if (next->flow == Flow::kJump) {
      at = next->targets[0];
    } else if (CanBeInPrivateRoutine(arch, *next)) {
      at.address += next->size;
    } else {
      return next->flow == Flow::kIndirectJump && next->operations.size() == 1 &&
             next->operations[0] == Operation{Operation::kAdd, arch.pc, arch.alternate_lr, 0};
    }
  }
  return false;
}

// Such a routine has no branch, so it starts after the last instruction that does not run on.
// Savers also jump into each other, but only with frames of one size. Nothing if the code that
// leads here has a branch or sets the register, as a switch does.
std::optional<uint64_t> StartOfPrivateRoutine(ModuleCode& code, uint64_t address) {
  const CodeReader& reader = code.reader();
  const uint64_t step = reader.arch().instruction_alignment;
  std::optional<uint64_t> start;
  uint64_t at = address - std::min<uint64_t>(address, 4 * kLongestPrivateRoutine);
  for (bool after_gap = false; at < address;) {
    const std::optional<DecodedInstruction> next = reader.Decode({at});
    // Where the segment starts, so does a function.
    after_gap = !next && reader.BytesAt(at).empty();
    at += next ? next->size : step;
    if (next && CanBeInPrivateRoutine(reader.arch(), *next)) continue;
    const bool runs_on =
        next ? next->flow == Flow::kNext || next->flow == Flow::kBranch || next->links_in_alternate
             : !after_gap;
    start = runs_on ? std::nullopt : std::optional(at);
  }
  return at == address ? start : std::nullopt;
}

// CFA = SP, with the last step taken back, + offset.
void UndoLastStep(const Operation& step, Rule& rule) {
  SetCfaExpression(rule, RegisterPlus(step.reg, rule.cfa_offset)
                             .Append(RegisterPlus(static_cast<int>(step.offset), 0).bytes())
                             .U8(step.kind == Operation::kAddRegister ? DW_OP_minus : DW_OP_plus));
}

// A routine that is called through the alternate link register. Outliners give these no table or a
// wrong one. Savers end by giving back the room that their entry did not need, which no table
// tells.
std::optional<Rule> RuleInPrivateRoutine(ModuleCode& code, uint64_t address) {
  const CodeReader& reader = code.reader();
  const Architecture& arch = reader.arch();
  if (arch.alternate_lr == kNoRegister || !RunsOnToPrivateReturn(reader, {address}))
    return std::nullopt;
  const std::optional<uint64_t> start = StartOfPrivateRoutine(code, address);
  if (!start) return std::nullopt;
  AbstractState state(arch);
  std::optional<Operation> last_step;
  for (uint64_t at = *start; at < address;) {
    const DecodedInstruction next = *reader.Decode({at});
    at += next.size;
    const Operation only = next.operations.size() == 1 ? next.operations[0] : Operation{};
    if ((only.kind != Operation::kAddRegister && only.kind != Operation::kSubtractRegister) ||
        only.reg != arch.sp) {
      state.Execute(next);
    } else if (at == address && only.base == arch.sp) {
      last_step = only;
    } else {
      state.Assign(arch.sp, {});
    }
  }
  if (!state[arch.sp].IsOffsetFrom(arch.sp))
    return Rule::Stopping(Stop::kAmbiguousCode, Evidence::kPrivateCall);

  const auto link = static_cast<uint8_t>(arch.alternate_lr);
  Rule rule = {.method = Method::kCode,
               .cfa_register = static_cast<uint8_t>(arch.sp),
               .cfa_offset = -state[arch.sp].offset,
               .return_address = {Location::kInRegister, link, link},
               .evidence = Evidence::kPrivateCall};
  for (uint64_t left = arch.callee_saved | arch.lr_mask(); left != 0; left &= left - 1) {
    const auto reg = static_cast<uint8_t>(std::countr_zero(left));
    if (state[reg] == Value::Initial(reg)) continue;
    const std::optional<int32_t> slot = state.FindSlot(Value::Initial(reg), arch.sp);
    rule.saved.push_back({slot ? Location::kAtCfa : Location::kUndefined, reg, slot.value_or(0)});
  }
  if (last_step) UndoLastStep(*last_step, rule);
  return rule;
}

}  // namespace

std::optional<Rule> RuleOfDetour(ModuleCode& code, const std::optional<TableEntry>& entry,
                                 const CodePoint& point,
                                 absl::FunctionRef<Rule(const CodePoint&)> ordinary) {
  const CodeReader& reader = code.reader();
  const Architecture& arch = reader.arch();
  const std::optional<StandIn> stand_in = FindStandIn(reader, point);
  const CodePoint at = stand_in ? stand_in->point.value_or(point) : point;
  Rule rule;
  if (stand_in && !stand_in->point) {
    rule = RuleAtEntry(arch);
  } else if (FollowsInlineRetpoline(reader, entry, at)) {
    rule = code.rules().RuleAt(at).Using(Evidence::kRetpoline);
  } else if (stand_in) {
    rule = ordinary(at);
  } else {
    return point.is_return_address ? std::nullopt : RuleInPrivateRoutine(code, point.at.address);
  }
  if (!stand_in) return rule;
  if (stand_in->may_return_through != kNoRegister && !rule.stop)
    rule = Rule::OneOf(rule, RuleOfReturnThrough(arch, stand_in->may_return_through));
  return AfterPush(arch, std::move(rule), stand_in->pushed).Using(stand_in->why);
}

std::optional<FrameLinks> LinksOfDetour(ModuleCode& code, const std::optional<TableEntry>& entry,
                                        const CodePoint& point,
                                        absl::FunctionRef<FrameLinks(const CodePoint&)> ordinary) {
  const CodeReader& reader = code.reader();
  const Architecture& arch = reader.arch();
  const std::optional<StandIn> stand_in = FindStandIn(reader, point);
  const CodePoint at = stand_in ? stand_in->point.value_or(point) : point;
  FrameLinks links;
  if (stand_in && !stand_in->point) {
    links = LinksOfRule(arch, RuleAtEntry(arch));
  } else if (FollowsInlineRetpoline(reader, entry, at)) {
    links = ResolveLinks(code, std::nullopt, at);
    links.evidence.Add(Evidence::kRetpoline);
  } else if (stand_in) {
    links = ordinary(at);
  } else if (!point.is_return_address && RuleInPrivateRoutine(code, point.at.address)) {
    // Its caller may be anywhere in a prologue or an epilogue.
    return FrameLinks{.frame_pointer = FrameLinks::kOtherUse, .evidence = Evidence::kPrivateCall};
  } else {
    return std::nullopt;
  }
  if (!stand_in) return links;
  if (links.cfa_from_sp)
    links.cfa_from_sp = static_cast<int32_t>(int64_t{*links.cfa_from_sp} + stand_in->pushed);
  links.evidence.Add(stand_in->why);
  return links;
}

bool MayHaveStaleLr(ModuleCode& code, const CodePoint& point) {
  const CodeReader& reader = code.reader();
  if (const auto bounds = code.functions().BoundsAround(point.instruction()))
    return code.functions().ResumesContext(bounds->entry);
  if (point.is_return_address) return false;
  return std::ranges::any_of(reader.idioms().ReadingsAt(point.at.address), [&](CodeAddress at) {
    return ResumesContext(reader, at) || IsAtEndOfLongJump(reader, at);
  });
}

}  // namespace truestack
