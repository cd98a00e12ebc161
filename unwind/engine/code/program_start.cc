#include "unwind/engine/code/program_start.h"

#include <set>

namespace truestack {
namespace {

CodeAddress EntryOf(const CodeReader& code) {
  const uint64_t entry = code.file().entry();
  return {entry & code.arch().code_address_mask, (entry & ~code.arch().code_address_mask & 1) != 0};
}

// Whether the call is the last of its code: padding, data, its own callee or another function is
// next.
bool NothingFollows(const Module& module, const CodeReader& code, const DecodedInstruction& call,
                    CodeAddress next, std::optional<uint64_t> literal) {
  if (literal == next.address || (!call.targets.empty() && call.targets[0] == next)) return true;
  const std::optional<DecodedInstruction> instruction = code.Decode(next);
  if (!instruction || instruction->is_padding) return true;
  if (instruction->flow == Flow::kTrap) return false;  // Which spares reading the symbols.
  const FunctionSymbol* own = module.symbols().Find(next.address - 1);
  return own != nullptr && own->end == next.address;
}

bool IsNamed(const FunctionSymbol* symbol, std::string_view name) {
  return symbol != nullptr && symbol->name.substr(0, symbol->name.find('@')) == name;
}

// The first call that the code makes, if it has no branch and at most `most` other instructions
// before that. The call of a PC thunk is none.
std::optional<DecodedInstruction> NextCall(Callees& callees, CodeAddress at, int most) {
  for (int count = 0; count <= most; ++count) {
    std::optional<DecodedInstruction> next = callees.code().Decode(at);
    if (!next || (next->flow != Flow::kNext && next->flow != Flow::kCall)) break;
    if (next->flow == Flow::kCall && !callees.EffectOf(*next).is_trivial) return next;
    at.address += next->size;
  }
  return std::nullopt;
}

// The Linux Standard Base names it. In a stripped static program, the entry point calls it.
std::optional<CodeAddress> FindStartMain(const Module& module, Callees& callees) {
  constexpr int kLongestEntry = 32;
  for (const FunctionSymbol& symbol : module.symbols().functions()) {
    if (IsNamed(&symbol, "__libc_start_main")) return CodeAddress{symbol.start, symbol.thumb};
  }
  const std::optional<DecodedInstruction> call =
      NextCall(callees, EntryOf(callees.code()), kLongestEntry);
  if (!call || call->targets.empty() || callees.code().IsInPlt(call->targets[0].address))
    return std::nullopt;
  return call->targets[0];
}

}  // namespace

// Start-up code runs straight through, apart from short loops over the arguments. It ends in a jump
// to the program, a trap, or a call to abort right after the call that should not have returned.
// Or it clears the frame pointer, aligns SP and leaves the rest to a function, with nothing after.
uint64_t EndOfProgramEntry(const Module& module, const CodeReader& code) {
  const Architecture& arch = code.arch();
  constexpr int kMaxInstructions = 100;
  const uint64_t entry = code.file().entry();
  if (const uint64_t end = entry == 0 ? 0 : code.idioms().EndOfStartUp(entry)) return end;
  CodeAddress at = EntryOf(code);
  bool has_called = false;
  bool after_call = false;
  AbstractState state(arch);
  std::optional<uint64_t> literal;
  for (int count = 0; entry != 0 && count < kMaxInstructions; ++count) {
    const std::optional<DecodedInstruction> instruction = code.Decode(at);
    if (!instruction || instruction->flow == Flow::kReturn) return 0;
    at.address += instruction->size;
    const Flow flow = instruction->flow;
    state.Execute(*instruction);
    if (instruction->literal) literal = instruction->literal;
    const bool has_no_caller = !state[arch.sp].IsOffsetFrom(arch.sp) &&
                               state[arch.fp] != Value::Initial(arch.fp) &&
                               !state.FindSlot(Value::Initial(arch.fp), arch.sp) &&
                               !state.FindSlot(Value::Initial(arch.fp), Value::kAlignedSp);
    if (has_no_caller && flow == Flow::kJump && !has_called) return at.address;
    if (has_no_caller && flow == Flow::kCall &&
        NothingFollows(module, code, *instruction, at, literal))
      return at.address;
    if (flow == Flow::kIndirectJump || flow == Flow::kTrap || (flow == Flow::kCall && after_call)) {
      return has_called ? at.address : 0;
    }
    after_call = flow == Flow::kCall;
    has_called |= after_call;
  }
  return 0;
}

// It is the call through a pointer whose result goes to exit. Each C library has it in that
// function or in its neighbour.
std::optional<CodeAddress> FindReturnFromMain(const Module& module, Callees& callees) {
  constexpr uint64_t kReach = 512;
  constexpr int kStepsToPassResult = 4;
  const CodeReader& code = callees.code();
  const std::optional<CodeAddress> start = FindStartMain(module, callees);
  if (!start) return std::nullopt;
  std::set<CodeAddress> found;
  for (CodeAddress at = {start->address - std::min(start->address, kReach), start->thumb};
       at.address < start->address + kReach;
       at.address += at.thumb ? 2 : code.arch().instruction_alignment) {
    const std::optional<DecodedInstruction> call = code.CallBefore(at);
    if (!call || !call->targets.empty()) continue;
    const std::optional<DecodedInstruction> next = NextCall(callees, at, kStepsToPassResult);
    if (next && !next->targets.empty() &&
        (IsNamed(module.symbols().Find(next->targets[0].address), "exit") ||
         !callees.EffectOf(*next).returns))
      found.insert(at);
  }
  return found.size() == 1 ? std::optional(*found.begin()) : std::nullopt;
}

}  // namespace truestack
