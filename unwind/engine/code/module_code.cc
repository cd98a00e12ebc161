#include "unwind/engine/code/module_code.h"

#include <set>

namespace truestack {
namespace {

// Start-up code runs straight through, apart from short loops over the arguments. It ends in a jump
// to the program, a trap, or a call to abort right after the call that should not have returned.
uint64_t EndOfProgramEntry(const CodeReader& code) {
  constexpr int kMaxInstructions = 100;
  const uint64_t entry = code.file().entry();
  if (const uint64_t end = entry == 0 ? 0 : code.idioms().EndOfStartUp(entry)) return end;
  CodeAddress at = {entry & code.arch().code_address_mask,
                    (entry & ~code.arch().code_address_mask & 1) != 0};
  bool has_called = false;
  bool after_call = false;
  for (int count = 0; entry != 0 && count < kMaxInstructions; ++count) {
    const std::optional<DecodedInstruction> instruction = code.Decode(at);
    if (!instruction || instruction->flow == Flow::kReturn) return 0;
    at.address += instruction->size;
    const Flow flow = instruction->flow;
    if (flow == Flow::kIndirectJump || flow == Flow::kTrap || (flow == Flow::kCall && after_call)) {
      return has_called ? at.address : 0;
    }
    after_call = flow == Flow::kCall;
    has_called |= after_call;
  }
  return 0;
}

// Whether the code leaves the parent's frame behind, by clearing the frame pointer or taking its
// arguments off the new stack, and then calls through a pointer.
bool StartsThread(const CodeReader& code, CodeAddress at) {
  constexpr int kMaxInstructions = 8;
  bool leaves_frame = false;
  for (int count = 0; count < kMaxInstructions; ++count) {
    const std::optional<DecodedInstruction> instruction = code.Decode(at);
    if (!instruction) break;
    if (instruction->flow != Flow::kNext)
      return leaves_frame && instruction->flow == Flow::kCall && instruction->targets.empty();
    for (const Operation& operation : instruction->operations) {
      leaves_frame |= operation.kind == Operation::kConstant
                          ? operation.reg == code.arch().fp && operation.offset == 0
                          : operation.kind == Operation::kAdd && operation.reg == code.arch().sp;
      leaves_frame |= count == 0 && operation.kind == Operation::kLoad &&
                      operation.base == code.arch().sp && operation.offset == 0;
    }
    at.address += instruction->size;
  }
  return false;
}

// The system call, perhaps a test of its result, and the child's branch.
bool IsCloneUpTo(const CodeReader& code, CodeAddress at, uint64_t address) {
  std::optional<DecodedInstruction> instruction = code.Decode(at);
  if (!instruction || !instruction->is_syscall) return false;
  for (int count = 0; count < 2; ++count) {
    at.address += instruction->size;
    instruction = code.Decode(at);
    if (!instruction || instruction->clobbered != 0 || !instruction->operations.empty())
      return false;
    if (instruction->flow == Flow::kNext) continue;
    if (instruction->flow == Flow::kCall || instruction->targets.size() != 1) return false;
    if (StartsThread(code, instruction->targets[0])) return address <= at.address;
    if (instruction->flow != Flow::kBranch) return false;
  }
  return false;
}

// Whether `at` lies between a system call and a branch to code that soon calls through a pointer.
// fork and vfork make the same system call, but their children return.
bool FollowsClone(const CodeReader& code, CodeAddress at) {
  const uint64_t size = at.thumb ? 2 : 4;
  return IsCloneUpTo(code, {at.address - size, at.thumb}, at.address) ||
         IsCloneUpTo(code, {at.address - 2 * size, at.thumb}, at.address);
}

}  // namespace

ModuleCode::ModuleCode(const Module& module, Decoder& decoder, const ModuleTables& tables)
    : module_(module),
      reader_(*module.file(), decoder),
      callees_(reader_),
      functions_(module, callees_, tables),
      rules_(module, callees_, functions_),
      end_of_program_entry_(EndOfProgramEntry(reader_)) {}

const FunctionAnalysis* ModuleCode::AnalyzeCallee(const CallTarget& target) {
  if (target.file != this || reader_.IsInPlt(target.entry.address)) return nullptr;
  const std::optional<FunctionBounds> bounds = functions_.BoundsAround(target.entry.address);
  return bounds && bounds->entry == target.entry ? &functions_.Analyze(*bounds)
                                                 : &functions_.AnalyzeFrom(target.entry);
}

ModuleCode::CallTarget ModuleCode::CallTargetBefore(CodeAddress return_address) {
  const std::optional<DecodedInstruction> call = reader_.CallBefore(return_address);
  if (!call || call->targets.empty()) return {};
  return {this, call->targets[0], callees_.ImportAt(call->targets[0].address)};
}

bool ModuleCode::StartsFunctionAround(const CallTarget& target, uint64_t address) {
  if (!target.import.empty()) {
    const FunctionSymbol* symbol = module_.symbols().Find(address);
    return symbol != nullptr && symbol->name.substr(0, symbol->name.find('@')) == target.import;
  }
  return target.file == this && functions_.AnalyzeFrom(target.entry).Find(address) != nullptr;
}

bool ModuleCode::IsSharedWithNewThread(uint64_t address) const {
  // Without LR, the new thread has no return address, so its walk stops by itself.
  if (!reader_.arch().has_lr()) return false;
  return reader_.idioms().RoleInClone(address) == CloneRole::kShared ||
         FollowsClone(reader_, {address, false}) ||
         (reader_.habits().has_two_instruction_sets && FollowsClone(reader_, {address, true}));
}

bool ModuleCode::MayBeLanding(CodeAddress at, uint64_t end_of_function) {
  constexpr size_t kMaxInstructions = 1000;
  std::set<uint64_t> seen;
  for (std::vector<uint64_t> pending = {at.address}; !pending.empty();) {
    const uint64_t address = pending.back();
    pending.pop_back();
    if (address >= end_of_function || !seen.insert(address).second) continue;
    const std::optional<DecodedInstruction> instruction = reader_.Decode({address});
    if (!instruction || seen.size() > kMaxInstructions) return true;
    const Flow flow = instruction->flow;
    if (flow == Flow::kCall) {
      const CallEffect effect = callees_.EffectOf(*instruction);
      if (!effect.returns) continue;
      // A debugger's hook is called after the copy.
      if (!effect.is_trivial) return false;
    } else {
      for (const CodeAddress& target : instruction->targets) pending.push_back(target.address);
    }
    if (flow == Flow::kNext || flow == Flow::kBranch || flow == Flow::kCall)
      pending.push_back(address + instruction->size);
  }
  return true;
}

}  // namespace truestack
