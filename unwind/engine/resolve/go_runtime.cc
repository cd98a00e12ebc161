#include "unwind/engine/resolve/go_runtime.h"

#include <algorithm>

#include "unwind/engine/code/state_rule.h"
#include "unwind/engine/rule_expressions.h"
#include "unwind/engine/tables/go/go_table.h"

namespace truestack {
namespace {

// Once these have moved SP, they are surely on another stack. Others, such as those that call C or
// the vDSO, move it only if they are not on the system's stack already.
bool AlwaysSwitches(std::string_view name) {
  static constexpr std::string_view kNames[] = {"runtime.cgocallback", "runtime.mcall",
                                                "runtime.morestack", "runtime.switchToCrashStack0",
                                                "runtime.systemstack"};
  return std::ranges::find(kNames, name) != std::end(kNames);
}

// A new thread calls these before it has a frame pointer of its own.
bool HasParentsFramePointer(std::string_view name) {
  return name == "runtime.mstart" || name == "runtime.stackcheck";
}

// For a function with no frame that has one caller, and never returns.
Rule ReturningTo(const Architecture& arch, int64_t distance_from_pc) {
  Rule rule = RuleAtEntry(arch);
  RuleExpressions expressions;
  rule.return_address.kind = Location::kExpression;
  rule.return_address.operand = expressions.Add(RegisterPlus(arch.pc, distance_from_pc));
  expressions.GiveTo(rule);
  return rule;
}

// What the runtime rounds SP down to before it calls C, or a multiple of it.
constexpr int32_t kAlignment = 16;

// A frame of assembly that may have rounded SP down.
struct RoundedFrame {
  int32_t above;  // From the CFA down to SP, or to SP as it was before it was rounded.
  std::optional<int32_t> below;  // From the rounded SP down.
  bool keeps_return_address;
};

// The runtime moves SP alike on every path, so the code is read straight through. A switch to
// another stack is passed over.
std::optional<RoundedFrame> ReadFrame(const CodeReader& code, uint64_t start, uint64_t end) {
  const Architecture& arch = code.arch();
  AbstractState state(arch);
  RoundedFrame frame = {.above = arch.pushed_by_call()};
  for (uint64_t address = start; address < end;) {
    const std::optional<DecodedInstruction> instruction = code.Decode({address});
    if (!instruction) return std::nullopt;
    address += instruction->size;
    const Value before = state[arch.sp];
    state.Execute(*instruction);
    if (instruction->flow == Flow::kCall) state.ReturnFromCall(0);
    const Value sp = state[arch.sp];
    if (sp.IsOffsetFrom(Value::kAlignedSp)) {
      frame.below = -sp.offset;
    } else if (sp.IsOffsetFrom(arch.sp)) {
      frame.above = arch.pushed_by_call() - sp.offset;
    } else {
      state.Assign(arch.sp, before);
    }
  }
  const Value return_address = ReturnAddressAtEntry(arch);
  frame.keeps_return_address =
      arch.has_lr() && !frame.below &&
      (state[arch.lr] == return_address || state.FindSlot(return_address, arch.sp));
  return frame;
}

}  // namespace

bool IsGoroutinesEnd(const GoFunctions& functions, uint64_t return_address) {
  const std::optional<GoFunction> function = functions.Find(return_address);
  return function && function->name == "runtime.goexit" &&
         return_address == function->start + functions.quantum();
}

const FunctionAnalysis::Row* GoRuntime::RowAt(const GoFunction& function, const CodePoint& point) {
  return code_.functions().Analyze({{function.start}, function.end}).Find(point.instruction());
}

// The ABI has aligned the CFA, so it is known how far SP was rounded down. Neither function
// returns. With LR, one of them calls without saving it. On i686, `main` pops its return address.
std::optional<Rule> GoRuntime::UnderTheCLibrary(const GoFunction& function,
                                                const CodePoint& point) const {
  const std::optional<RoundedFrame> frame = ReadFrame(reader_, function.start, point.at.address);
  if (!frame || frame->keeps_return_address || (!arch_.has_lr() && function.name == "main"))
    return std::nullopt;
  Rule rule = RuleAtEntry(arch_);
  int32_t popped = 0;
  if (arch_.has_lr() || arch_.word_size == 4) {
    // In a library, a new thread runs rt0_go, and the linker has dropped `main`.
    const std::optional<GoFunction> main = functions_.Named("main");
    const auto first = main ? ReadFrame(reader_, main->start, main->start + 1) : std::nullopt;
    if (!first) return std::nullopt;
    popped = arch_.pushed_by_call() - first->above;
    rule.lost_main = popped > 0 ? Rule::kPopped : Rule::kOverwritten;
    rule.return_address.kind = Location::kUndefined;
  }
  const int32_t above = frame->above - std::max(popped, 0);
  rule.cfa_offset = frame->below ? ((above + kAlignment - 1) & -kAlignment) + *frame->below : above;
  return rule;
}

// The entry point leads through `main` to rt0_go, by jumps or else by calls. When a C linker has
// made the program, the C library calls `main`.
std::optional<Rule> GoRuntime::AtStartUp(const GoFunction& function, const CodePoint& point) {
  const Rule outermost = Rule::Stopping(Stop::kOutermost);
  if (function.name.starts_with("_rt0_") && function.name.find("_lib") == std::string_view::npos)
    return outermost;
  if (function.name != "main" && function.name != "runtime.rt0_go") return std::nullopt;
  const std::optional<GoFunction> entry = functions_.Find(reader_.file().entry());
  if (!entry) return UnderTheCLibrary(function, point);
  for (uint64_t address = entry->start; address < entry->end;) {
    const std::optional<DecodedInstruction> instruction = reader_.Decode({address});
    if (!instruction) return Rule::Stopping(Stop::kNoRule);
    address += instruction->size;
    if (instruction->flow == Flow::kNext) continue;
    if (instruction->flow != Flow::kCall) break;
    if (function.name != "main" || !point.is_return_address) return std::nullopt;
    return ReturningTo(arch_, static_cast<int64_t>(address - point.at.address));
  }
  return outermost;
}

// After its system call, either thread may be running, and only the new one makes calls.
std::optional<Rule> GoRuntime::InClone(const GoFunction& function, const CodePoint& point) const {
  if (function.name != "runtime.clone") return std::nullopt;
  if (point.is_return_address) return Rule::Stopping(Stop::kOutermost);
  for (uint64_t address = function.start; address < point.at.address;) {
    const std::optional<DecodedInstruction> instruction = reader_.Decode({address});
    if (!instruction || instruction->is_syscall) return Rule::Stopping(Stop::kAmbiguousCode);
    address += instruction->size;
  }
  return std::nullopt;
}

// The code also shows where it has saved registers for a caller in C.
std::optional<Rule> GoRuntime::InAssembly(const GoFunction& function, const CodePoint& point,
                                          const Rule& table) {
  const FunctionAnalysis::Row* row = RowAt(function, point);
  if (row == nullptr) return std::nullopt;
  if (row->has_left_stack && AlwaysSwitches(function.name)) {
    return Rule::Stopping(point.is_return_address ? Stop::kOutermost : Stop::kSwitchingStacks,
                          Evidence::kGoSwitch);
  }
  if (arch_.alternate_lr != kNoRegister && function.name.starts_with("runtime.morestack")) {
    // That is the register that it is called through, until it makes a call itself.
    if (!row->links.return_address_in_lr) return Rule::Stopping(Stop::kAmbiguousCode);
    Rule rule = RuleAtEntry(arch_);
    rule.return_address.reg = rule.return_address.operand = arch_.alternate_lr;
    return std::move(rule).Using(Evidence::kGoStackCheck);
  }
  if (row->rule.stop && function.name == "runtime.asmcgocall" && point.is_return_address &&
      !arch_.has_lr())
    return AtCallOfC(function, point);
  // Without a frame, the table would name LR, which a call has overwritten.
  const bool has_lost_lr =
      arch_.has_lr() && (row->links.cfa_from_sp == 0 ||
                         (table.ReturnsThrough(arch_.lr) && !row->links.return_address_in_lr));
  if (row->rule.stop && !has_lost_lr) return std::nullopt;
  return row->rule.Using(Evidence::kFromEntry);
}

// On i686 it keeps only its depth in a stack whose top no sample holds. Unless it has switched
// stacks, its return address is in one of the few places that the rounding allows.
std::optional<Rule> GoRuntime::AtCallOfC(const GoFunction& function, const CodePoint& point) const {
  const std::optional<RoundedFrame> frame = ReadFrame(reader_, function.start, point.at.address);
  if (!frame || !frame->below) return std::nullopt;
  std::vector<Rule> candidates;
  for (int32_t gap = 0; gap < kAlignment; gap += arch_.word_size) {
    Rule& rule = candidates.emplace_back(RuleAtEntry(arch_).Using(Evidence::kGoAlignment));
    rule.loses_registers = true;
    rule.cfa_offset = *frame->below + gap + frame->above;
  }
  Rule rule = Rule::Stopping(Stop::kSwitchingStacks, Evidence::kGoAlignment);
  rule.candidates = std::make_shared<const std::vector<Rule>>(std::move(candidates));
  return rule;
}

// asyncPreempt has put LR back and released its frame, and resumes through another register.
std::optional<Rule> GoRuntime::AtEndOfPreemption(const CodePoint& point) const {
  const std::optional<DecodedInstruction> jump = reader_.Decode(point.at);
  if (!arch_.has_lr() || !jump || jump->flow != Flow::kIndirectJump ||
      jump->operations.size() != 1 || jump->operations[0].kind != Operation::kAdd)
    return std::nullopt;
  Rule rule = RuleAtEntry(arch_).Using(Evidence::kGoPreemption);
  rule.is_signal_frame = true;
  rule.return_address.operand = jump->operations[0].base;
  return rule;
}

// A function that is short of stack calls morestack before it has a frame. The instruction before
// that call copies LR, unless the call links through another register.
Rule GoRuntime::AtStackCheck(const CodePoint& point, Rule table) const {
  const std::optional<DecodedInstruction> call = reader_.CallBefore(point.at);
  for (const uint64_t size : {4, 6}) {
    const std::optional<DecodedInstruction> before =
        call ? reader_.Decode({point.at.address - call->size - size}) : std::nullopt;
    if (!before || before->size != size || before->operations.size() != 1) continue;
    const Operation& copy = before->operations.front();
    if (copy != Operation{Operation::kAdd, copy.reg, arch_.lr, 0}) continue;
    table.return_address.operand = copy.reg;
    break;
  }
  return std::move(table).Using(Evidence::kGoStackCheck);
}

Rule GoRuntime::RuleIn(const GoFunction& function, const CodePoint& point, Rule table) {
  if (table.stop == Stop::kAmbiguousCode && function.name == "runtime.asyncPreempt")
    return AtEndOfPreemption(point).value_or(std::move(table));
  if (table.stop == Stop::kOutermost || table.stop == Stop::kAmbiguousCode || table.is_signal_frame)
    return table;
  // The table has no word of it, but callers in C may need it.
  const std::optional<Location> saved_fp =
      point.is_return_address ? GoSavedFramePointer(arch_, table) : std::nullopt;
  if (!(function.flags & GoFunction::kIsAssembly)) {
    const bool checks_stack = point.is_return_address && table.ReturnsThrough(arch_.lr);
    if (checks_stack) return AtStackCheck(point, std::move(table));
    if (saved_fp) table.saved.push_back(*saved_fp);
    return table;
  }
  if (std::optional<Rule> rule = AtStartUp(function, point))
    return std::move(*rule).Using(Evidence::kGoStart);
  if (std::optional<Rule> rule = InClone(function, point))
    return std::move(*rule).Using(Evidence::kThreadEntry);
  Rule rule = InAssembly(function, point, table).value_or(table);
  // On aarch64 it lies just below SP, where the analysis takes it for lost.
  const auto fp = std::ranges::find(rule.saved, arch_.fp, &Location::reg);
  if (saved_fp && arch_.has_lr() && fp != rule.saved.end() && fp->kind == Location::kUndefined)
    *fp = *saved_fp;
  return rule;
}

Rule GoRuntime::RuleAt(const CodePoint& point, Rule table) {
  const std::optional<GoFunction> function = functions_.Find(point.instruction());
  return function ? RuleIn(*function, point, std::move(table)) : table;
}

FrameLinks GoRuntime::LinksAt(const CodePoint& point, const Rule& table) {
  const std::optional<GoFunction> function = functions_.Find(point.instruction());
  const Rule rule = function ? RuleIn(*function, point, table) : table;
  const FunctionAnalysis::Row* row = function ? RowAt(*function, point) : nullptr;
  // Go's frames have no back chain, and an interrupted function may have no record yet.
  if (rule.stop || rule.is_signal_frame || rule.lost_main != Rule::kNotLost || row == nullptr ||
      arch_.back_chain || HasParentsFramePointer(function->name)) {
    return {.frame_pointer = FrameLinks::kOtherUse,
            .is_outermost = rule.stop == Stop::kOutermost,
            .evidence = rule.evidence};
  }
  FrameLinks links = row->links;
  links.evidence.Add(Evidence::kFromEntry);
  // LR then holds the caller's own return address.
  if (arch_.alternate_lr != kNoRegister && rule.ReturnsThrough(arch_.alternate_lr))
    links.return_address_in_lr = false;
  if (functions_.MayFollowCarelessRecovery(*function, point.instruction(),
                                           links.frame_pointer == FrameLinks::kOwnRecord))
    links.frame_pointer = FrameLinks::kOtherUse;
  return links;
}

}  // namespace truestack
