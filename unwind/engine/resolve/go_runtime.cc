#include "unwind/engine/resolve/go_runtime.h"

#include <dwarf.h>

#include <algorithm>

#include "unwind/engine/code/state_rule.h"
#include "unwind/engine/tables/go/go_table.h"
#include "unwind/io/byte_writer.h"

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

// For a function with no frame that has one caller, and never returns.
Rule ReturningTo(const Architecture& arch, int64_t distance_from_pc) {
  const ByteWriter value = ByteWriter().U8(DW_OP_bregx).Uleb(arch.pc).Sleb(distance_from_pc);
  Rule rule = RuleAtEntry(arch);
  rule.own_expressions = std::make_shared<const std::string>(
      AsText(ByteWriter().Uleb(value.size()).Append(value.bytes()).bytes()));
  rule.expressions = AsBytes(*rule.own_expressions);
  rule.return_address.kind = Location::kExpression;
  rule.return_address.operand = 0;
  return rule;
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

// The entry point leads through `main` to rt0_go, by jumps or else by calls. When a C linker has
// made the program, the C library calls `main`.
std::optional<Rule> GoRuntime::AtStartUp(const GoFunction& function, const CodePoint& point) {
  const Rule outermost = Rule::Stopping(Stop::kOutermost);
  if (function.name.starts_with("_rt0_") && function.name.find("_lib") == std::string_view::npos)
    return outermost;
  if (function.name != "main" && function.name != "runtime.rt0_go") return std::nullopt;
  const std::optional<GoFunction> entry = functions_.Find(reader_.file().entry());
  if (!entry) {
    // It rounds SP down to the alignment that the ABI gives every CFA. Only on x86_64 does it leave
    // its return address alone.
    if (arch_.has_lr() || arch_.word_size != 8) return std::nullopt;
    Rule rule = RuleAtEntry(arch_);
    for (uint64_t address = function.start; address <= point.instruction(); ++address) {
      const FunctionAnalysis::Row* row = RowAt(function, {{address}});
      if (row == nullptr || (address == function.start && !row->links.cfa_from_sp))
        return std::nullopt;
      rule.cfa_offset = row->links.cfa_from_sp.value_or((rule.cfa_offset + 15) & ~15);
      if (!row->links.cfa_from_sp) break;
    }
    return rule;
  }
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
std::optional<Rule> GoRuntime::InAssembly(const GoFunction& function, const CodePoint& point) {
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
  // Without a frame, the table would name LR, which a call has overwritten.
  const bool has_lost_lr = arch_.has_lr() && row->links.cfa_from_sp == 0;
  if (row->rule.stop && !has_lost_lr) return std::nullopt;
  return row->rule.Using(Evidence::kFromEntry);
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

Rule GoRuntime::RuleAt(const CodePoint& point, Rule table) {
  const std::optional<GoFunction> function = functions_.Find(point.instruction());
  if (!function || table.stop == Stop::kOutermost || table.stop == Stop::kAmbiguousCode ||
      table.is_signal_frame)
    return table;
  if (!(function->flags & GoFunction::kIsAssembly)) {
    const bool checks_stack = point.is_return_address && table.ReturnsThrough(arch_.lr);
    if (checks_stack) return AtStackCheck(point, std::move(table));
    // The table has no word of it, but callers in C may need it.
    if (const std::optional<Location> fp = GoSavedFramePointer(arch_, table);
        fp && point.is_return_address)
      table.saved.push_back(*fp);
    return table;
  }
  if (std::optional<Rule> rule = AtStartUp(*function, point))
    return std::move(*rule).Using(Evidence::kGoStart);
  if (std::optional<Rule> rule = InClone(*function, point))
    return std::move(*rule).Using(Evidence::kThreadEntry);
  return InAssembly(*function, point).value_or(std::move(table));
}

FrameLinks GoRuntime::LinksAt(const CodePoint& point, const Rule& table) {
  const Rule rule = RuleAt(point, table);
  const std::optional<GoFunction> function = functions_.Find(point.instruction());
  const FunctionAnalysis::Row* row = function ? RowAt(*function, point) : nullptr;
  // Go's frames have no back chain, and an interrupted function may have no record yet.
  if (rule.stop || rule.is_signal_frame || row == nullptr || arch_.back_chain) {
    return {.frame_pointer = FrameLinks::kOtherUse,
            .is_outermost = rule.stop == Stop::kOutermost,
            .evidence = rule.evidence};
  }
  FrameLinks links = row->links;
  links.evidence.Add(Evidence::kFromEntry);
  const bool has_set_it =
      function->name == "runtime.deferreturn" && links.frame_pointer == FrameLinks::kOwnRecord;
  if (!has_set_it && functions_.MayFollowCarelessRecovery(*function, point.instruction()))
    links.frame_pointer = FrameLinks::kOtherUse;
  return links;
}

}  // namespace truestack
