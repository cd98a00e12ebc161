#include "unwind/engine/resolve/repairs.h"

#include <algorithm>

namespace truestack {
namespace {

// A slot that SP has passed means the register itself.
Location Effective(const Architecture& arch, const Rule& rule, Location location) {
  if (location.kind != Location::kPushed) return location;
  const bool popped =
      rule.cfa_register == arch.sp && int64_t{rule.cfa_offset} + location.operand < 0;
  return popped ? Location{Location::kInRegister, location.reg, location.reg}
                : Location{Location::kAtCfa, location.reg, location.operand};
}

bool Contradicts(const Architecture& arch, const Rule& table, const Rule& code) {
  // A frame pointer has been saved. A register that still holds the caller's value cannot be one.
  if (table.cfa_register != code.cfa_register) {
    if (table.cfa_register == arch.sp && table.saved.empty() &&
        code.Find(code.cfa_register) != nullptr)
      return true;
    return (arch.callee_saved & Bit(table.cfa_register)) &&
           code.Find(table.cfa_register) == nullptr;
  }
  if (table.cfa_offset != code.cfa_offset) return true;
  // Between saving LR and the first call, either place is right. Two slots cannot both be.
  const Location stated = Effective(arch, table, table.return_address);
  return stated.is_slot() && stated != code.return_address && code.return_address.is_slot();
}

// The table's rule, unless the code's shows it to be wrong. `repair` is the name of the check.
Rule Reconcile(const Architecture& arch, Rule table, const Rule& code, Evidence repair) {
  if (table.is_signal_frame || table.may_be_overwritten) return table;
  if (code.candidates != nullptr) return code.Using(repair);
  if (code.stop || table.cfa_is_expression) return table;
  // Rules with expressions cannot be compared. But an epilogue that loads SP and LR together shows
  // a frame, which a table that still has LR lacks.
  const bool hides_frame = code.cfa_is_expression && table.ReturnsThrough(arch.lr) &&
                           code.return_address.kind == Location::kAtExpression &&
                           table.cfa_register == arch.sp && table.cfa_offset == 0 &&
                           table.saved.empty();
  if (hides_frame) return code.Using(repair);
  if (!table.stop && code.own_expressions != nullptr) return table;
  if (table.stop || Contradicts(arch, table, code)) return code.Using(repair);
  // A register that the table has not yet, or never, said to be saved is surely in the code's slot.
  if (!table.return_address.is_slot() && code.return_address.is_slot()) {
    table.return_address = code.return_address;
    table.evidence.Add(Evidence::kUnlistedSaves);
  }
  for (const Location& saved : code.saved) {
    if (!saved.is_slot() || table.Find(saved.reg) != nullptr) continue;
    table.saved.push_back(saved);
    table.evidence.Add(Evidence::kUnlistedSaves);
  }
  return table;
}

// A function can keep its return address no higher than its caller's linkage area. A table that
// says otherwise has left out what was pushed before the entry, as that of aarch64's lazy binder
// does.
void LiftCfaAboveReturnAddress(const Architecture& arch, Rule& table) {
  Location& return_address = table.return_address;
  if (table.stop || table.is_signal_frame || table.cfa_is_expression || !return_address.is_slot() ||
      return_address.operand < arch.linkage_area)
    return;
  const auto lift =
      static_cast<uint32_t>(return_address.operand - arch.linkage_area) + arch.word_size;
  const auto lower = [&](Location& location) {
    if (location.is_slot()) location.operand = static_cast<int32_t>(location.operand - lift);
  };
  table.cfa_offset = static_cast<int32_t>(table.cfa_offset + lift);
  lower(return_address);
  std::ranges::for_each(table.saved, lower);
  table.evidence.Add(Evidence::kCfaBelowReturnAddress);
}

// A table's rule on its way through the repairs. Each returns true if no later one is needed.
struct Suspect {
  ModuleCode& code;
  const Architecture& arch;
  const TableEntry& entry;
  const CodePoint& point;
  Rule& rule;

  void Check(const Rule& of_code, Evidence repair) const {
    rule = Reconcile(arch, std::move(rule), of_code, repair);
  }
  bool MayLag() const {
    if (point.is_return_address) return false;
    if (rule.stop) return rule.stop != Stop::kSwitchingStacks;
    return code.reader().idioms().TableMayLagAt(point.at.address);
  }
};

// Not every linker marks where code without an entry starts, so the one before runs on over it.
// The code is believed only where it has a known entry, or returns with no further call.
bool RepairEntryWithoutEnd(const Suspect& it) {
  if (it.entry.end == UINT64_MAX && !it.rule.stop)
    it.Check(it.code.rules().RuleAfterCall(it.point), Evidence::kEntryWithoutEnd);
  return false;
}

// The analyses take LR for the link register, so they have nothing to say of such a function.
bool KeepAlternateLink(const Suspect& it) {
  return !it.rule.stop && it.rule.return_address.reg == it.arch.alternate_lr;
}

// An outliner that takes a prologue into a private routine drops its directives. The table is then
// checked against the paths from the entry, wherever it says that there is no frame or no saved LR.
bool RepairOutlinedPrologue(const Suspect& it) {
  constexpr uint64_t kReach = 512;
  if (it.arch.alternate_lr == kNoRegister || it.rule.stop ||
      (it.rule.cfa_offset != 0 && !it.rule.ReturnsThrough(it.arch.lr)) ||
      it.rule.cfa_register != it.arch.sp)
    return false;
  const uint64_t address = it.point.instruction();
  for (uint64_t at = it.entry.start; at < address && at - it.entry.start < kReach;) {
    const std::optional<DecodedInstruction> next = it.code.reader().Decode({at});
    if (!next) break;
    at += next->size;
    if (!next->is_inlined || !next->Sets(it.arch.sp)) continue;
    if (const FunctionAnalysis::Row* row = it.code.functions().RowAt(address))
      it.Check(row->rule.Using(Evidence::kFromEntry), Evidence::kPrivateCall);
    break;
  }
  return false;
}

// A call overwrites LR, whatever the table says.
bool RepairLrAfterCall(const Suspect& it) {
  if (!it.point.is_return_address || !it.rule.ReturnsThrough(it.arch.lr)) return false;
  it.rule = it.code.rules().RuleAt(it.point).Using(Evidence::kLrAfterCall);
  return true;
}

// A table that has yet to mention a frame may be late, and the word at SP a stale return address.
// The code is believed in a prologue, where it is certain, or if the table never says anything.
bool RepairLateFrame(const Suspect& it) {
  const CodeReader& reader = it.code.reader();
  if (!reader.habits().may_return_by_stale_word || it.rule.stop ||
      it.rule.cfa_register != it.arch.sp || it.rule.cfa_offset != it.arch.pushed_by_call())
    return false;
  const uint64_t address = it.point.instruction();
  if (!it.point.is_return_address && reader.idioms().IsSurelyFrameless(it.entry.start, address))
    return true;
  if (it.entry.is_silent && it.code.functions().NeverTouchesStack(it.entry)) return true;
  if (const FunctionAnalysis::Row* row = it.code.functions().PrologueRowAt(address)) {
    it.Check(row->rule.Using(Evidence::kPrologue), Evidence::kLateFrame);
    return true;
  }
  const FunctionAnalysis::Row* row =
      it.entry.is_silent ? it.code.functions().RowAt(address) : nullptr;
  if (row != nullptr) it.Check(row->rule.Using(Evidence::kFromEntry), Evidence::kLateFrame);
  return row != nullptr;
}

// longjmp and setcontext may load LR from a buffer and not tell the table. They do so at once, or
// just before they load SP. This only ends a walk, so it can give no wrong frame.
bool RepairLostLr(const Suspect& it) {
  if (!it.rule.ReturnsThrough(it.arch.lr) || !it.MayLag()) return false;
  const uint64_t address = it.point.at.address;
  const FunctionAnalysis::Row* row = it.code.functions().PrologueRowAt(address);
  if (row == nullptr) {
    const std::optional<DecodedInstruction> next = it.code.reader().DecodeAlone(address);
    const auto loads_sp = [&](const Operation& operation) {
      return operation.kind == Operation::kLoad && operation.reg == it.arch.sp;
    };
    if (next && std::ranges::any_of(next->operations, loads_sp))
      row = it.code.functions().RowAt(address);
  }
  if (row == nullptr || !row->rule.stop || row->links.return_address_in_lr) return false;
  it.rule = Rule::Stopping(Stop::kSwitchingStacks, Evidence::kLostLr);
  return true;
}

// An outliner puts LR away around its call, and tells the table nothing. The instructions before
// and after that call show what to add to the table's rule.
bool RepairParkedLr(const Suspect& it) {
  const CodeReader& reader = it.code.reader();
  if (!reader.habits().parks_lr || !it.rule.ReturnsThrough(it.arch.lr) || it.rule.cfa_is_expression)
    return false;
  // The call is either here or just before.
  const uint64_t size = it.arch.instruction_alignment;
  for (const uint64_t address : {it.point.at.address - size, it.point.at.address}) {
    const bool has_called = address != it.point.at.address;
    if (!has_called && it.point.is_return_address) break;
    const std::optional<DecodedInstruction> call = reader.Decode({address});
    if (!call || call->flow != Flow::kCall || !reader.idioms().IsPrivateCall(address, *call))
      continue;
    // A table that has a row for the first of the three needs no help.
    const Rule before = it.entry.RuleAt(address - size);
    if (address - size < it.entry.start || before.cfa_offset != it.rule.cfa_offset) return false;
    const Operation away = reader.Decode({address - size})->operations.front();
    const auto lr = static_cast<uint8_t>(it.arch.lr);
    if (away.kind != Operation::kStore) {
      it.rule.return_address = {Location::kInRegister, lr, away.reg};
    } else if (it.rule.cfa_register == it.arch.sp) {
      it.rule.cfa_offset = static_cast<int32_t>(it.rule.cfa_offset - away.offset);
      it.rule.return_address = {Location::kAtCfa, lr,
                                static_cast<int32_t>(-int64_t{it.rule.cfa_offset})};
    } else {
      return false;
    }
    it.rule.evidence.Add(Evidence::kParkedLr);
    return true;
  }
  return false;
}

// Whether the table names a frame pointer or a slot that the code has no need of, and so may not
// have set yet.
bool IsAhead(const Architecture& arch, const Rule& table, const Rule& code) {
  if (code.stop || table.stop || table.may_be_overwritten || code.cfa_register != arch.sp)
    return false;
  return table.cfa_register != arch.sp ||
         (table.return_address.is_slot() && !code.return_address.is_slot()) ||
         std::ranges::any_of(table.saved, [&](const Location& saved) {
           return (arch.callee_saved & Bit(saved.reg)) != 0 && code.Find(saved.reg) == nullptr;
         });
}

// Whether the code has run straight from its entry through a call, and has not set LR since.
bool HasLrOfOwnCall(const Suspect& it) {
  constexpr uint64_t kReach = 128;
  if (it.point.at.address - it.entry.start > kReach) return false;
  bool has_called = false;
  for (CodeAddress at = {it.entry.start, it.point.at.thumb}; at.address < it.point.at.address;) {
    const std::optional<DecodedInstruction> next = it.code.reader().Decode(at);
    if (!next ||
        (next->flow != Flow::kNext && next->flow != Flow::kBranch && next->flow != Flow::kCall))
      return false;
    has_called = next->flow == Flow::kCall || (has_called && !next->Sets(it.arch.lr));
    at.address += next->size;
  }
  return has_called;
}

// The code returns through another register, and the way from its entry shows that LR is lost.
bool HasMovedReturnAddress(const Suspect& it, const Rule& certain) {
  if (!it.rule.ReturnsThrough(it.arch.lr) || it.rule.may_be_overwritten || certain.stop ||
      certain.return_address.kind != Location::kInRegister || certain.ReturnsThrough(it.arch.lr))
    return false;
  const FunctionAnalysis::Row* row = it.code.functions().RowAt(it.point.at.address);
  return row != nullptr && !row->links.return_address_in_lr;
}

// A path with no call on it, from the entry or on to a return, is certain.
bool RepairLaggingTable(const Suspect& it) {
  if (!it.MayLag()) return false;
  const Rule certain = it.code.rules().CertainRuleAt(it.point.at.address);
  // A coroutine's first function leaves by a jump that only looks like a tail call.
  if (it.rule.stop == Stop::kOutermost && certain.ReturnsThrough(it.arch.lr) && HasLrOfOwnCall(it))
    return false;
  if (it.code.reader().habits().tables_run_ahead && IsAhead(it.arch, it.rule, certain)) {
    it.rule = certain.Using(Evidence::kEarlyTable);
  } else if (HasMovedReturnAddress(it, certain)) {
    it.rule = certain.Using(Evidence::kParkedLr);
  } else {
    it.Check(certain, Evidence::kLaggingTable);
  }
  return false;
}

// How far the straight run of code that leads to `address` has moved SP. 0 if that is not known.
int32_t SpMovedBefore(const CodeReader& code, uint64_t first, uint64_t address) {
  constexpr uint64_t kLongestRun = 512;
  const int sp = code.arch().sp;
  uint64_t at = std::max(first, address - std::min(address, kLongestRun));
  // Until a run starts, the decoding may be out of step.
  std::optional<AbstractState> state;
  if (at == first) state.emplace(code.arch());
  while (at < address) {
    const std::optional<DecodedInstruction> next = code.DecodeAlone(at);
    at += next ? next->size : code.arch().instruction_alignment;
    if (!next) {
      state.reset();
    } else if (next->flow != Flow::kNext && next->flow != Flow::kBranch &&
               next->flow != Flow::kCall) {
      state.emplace(code.arch());
    } else if (state && next->flow == Flow::kNext) {
      state->Execute(*next);
    }
  }
  return at == address && state && (*state)[sp].IsOffsetFrom(sp) ? (*state)[sp].offset : 0;
}

// Whether the next few instructions move SP down, or set the register that the rule counts from.
bool IsBeforePrologue(const Suspect& it) {
  constexpr int kLongestPrologue = 24;
  AbstractState state(it.arch);
  uint64_t address = it.point.at.address;
  for (int count = 0; count < kLongestPrologue && address < it.entry.end; ++count) {
    const std::optional<DecodedInstruction> next = it.code.reader().DecodeAlone(address);
    if (!next || next->flow != Flow::kNext) break;
    state.Execute(*next);
    address += next->size;
  }
  const Value base = state[it.rule.cfa_register];
  return base.IsOffsetFrom(it.arch.sp) && (it.rule.cfa_register != it.arch.sp || base.offset < 0);
}

// Whether the code has just pushed something else than the frame that the rule describes.
bool HasLeftItsFrame(const Suspect& it) {
  if (it.rule.cfa_is_expression || it.rule.cfa_register != it.arch.sp) return false;
  const int32_t moved = SpMovedBefore(it.code.reader(), it.entry.start, it.point.at.address);
  return moved < 0 && it.arch.pushed_by_call() - moved != it.rule.cfa_offset;
}

// An interpreter's table may give one frame for all of its code, even for the prologues that make
// that frame. A row cannot hold both before and after SP moves down. This only ends a walk.
bool RepairOneRow(const Suspect& it) {
  if (it.rule.stop || it.rule.method == Method::kCode || it.rule.saved.empty() ||
      it.rule.is_signal_frame || !it.entry.has_one_row) {
    return false;
  }
  if ((it.point.is_return_address || !IsBeforePrologue(it)) && !HasLeftItsFrame(it)) return false;
  it.rule = Rule::Stopping(Stop::kAmbiguousCode, Evidence::kOneRow);
  return true;
}

struct Repair {
  bool (*apply)(const Suspect&);
  bool is_for_links_too;  // Whether a walk of the kernel's chain gains from it too.
};

// In the order that they are tried.
constexpr Repair kRepairs[] = {
    {KeepAlternateLink, true},       //
    {RepairEntryWithoutEnd, false},  //
    {RepairOutlinedPrologue, true},  //
    {RepairParkedLr, true},          //
    {RepairLrAfterCall, false},      //
    {RepairLateFrame, true},         //
    {RepairLostLr, true},            //
    {RepairLaggingTable, true},     {RepairOneRow, true},
};

}  // namespace

Rule RuleWithoutSlips(ModuleCode& code, const TableEntry& entry, const CodePoint& point) {
  const uint64_t address = point.instruction();
  if (entry.table->holds_only_at_calls()) return entry.RuleAt(address);
  // Start-up code keeps small helpers after its end, inside an entry that says there is no caller.
  // They are called, so they have one.
  if (entry.start < code.end_of_program_entry() && code.end_of_program_entry() <= address)
    return Rule::Stopping(Stop::kNoRule, Evidence::kPastProgramEntry);

  // A landing pad does nothing, so the rule after it holds at it. The directives that describe its
  // function's entry may come only after it.
  const uint64_t row =
      address == entry.start ? code.reader().PastLandingPad(entry.start, entry.end) : address;
  Rule rule = entry.RuleAt(row);
  if (row != address) rule.evidence.Add(Evidence::kLandingPad);
  LiftCfaAboveReturnAddress(code.reader().arch(), rule);
  // The walk then demands more of the return address, and uses no other saved register.
  if (rule.enters_handlers && code.MayBeLanding(point.at, entry.end))
    rule.MarkOverwritten(Evidence::kThrowLanding);
  return rule;
}

Rule RepairedRule(ModuleCode& code, const TableEntry& entry, const CodePoint& point, Rule table,
                  RuleUse use) {
  const Suspect suspect = {code, code.reader().arch(), entry, point, table};
#pragma GCC unroll 8
  for (const Repair& repair : kRepairs) {
    if ((use == RuleUse::kWholeRule || repair.is_for_links_too) && repair.apply(suspect)) break;
  }
  return table;
}

// Where the two differ and neither is surer, the walk is given both.
Rule RuleCheckedAgainstFunction(ModuleCode& code, const CodePoint& point, const Rule& table) {
  const bool is_detour = table.evidence.Has(Evidence::kPrivateCall) ||
                         table.evidence.Has(Evidence::kRetpoline) ||
                         table.return_address.reg == code.reader().arch().alternate_lr;
  if (table.method == Method::kCode || table.is_signal_frame || is_detour ||
      (table.stop && table.stop != Stop::kBadTable))
    return table;
  const Rule of_code = code.rules().RuleAt(point);
  Rule repaired = Reconcile(code.reader().arch(), table, of_code, Evidence::kWholeFunction);
  if (of_code.stop || table.stop || table.may_be_overwritten || table.cfa_is_expression)
    return repaired;
  // Rules on different registers cannot be compared until the registers are known. And at a call
  // the code is no surer than a table, since an import may pop its arguments.
  const bool is_overruled = repaired.method == Method::kCode;
  const bool is_open =
      is_overruled ? point.is_return_address : table.cfa_register != of_code.cfa_register;
  if (!is_open) return repaired;
  return Rule::OneOf(is_overruled ? table : repaired, of_code).Using(Evidence::kWholeFunction);
}

}  // namespace truestack
