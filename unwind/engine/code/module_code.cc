#include "unwind/engine/code/module_code.h"

#include <algorithm>
#include <set>

#include "unwind/engine/code/program_start.h"
#include "unwind/engine/code/stack_changes.h"

namespace truestack {
namespace {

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

// True too if some path cannot be followed. A call that does not return only leads to more code.
bool MayPointFpAtStack(const CodeReader& code, CodeAddress entry) {
  constexpr size_t kMaxInstructions = 4000;
  const Architecture& arch = code.arch();
  std::set<CodeAddress> seen;
  for (std::vector<CodeAddress> pending = {entry}; !pending.empty();) {
    const CodeAddress at = pending.back();
    pending.pop_back();
    if (!seen.insert(at).second) continue;
    const std::optional<DecodedInstruction> next = code.Decode(at);
    if (!next || seen.size() > kMaxInstructions || next->flow == Flow::kIndirectJump ||
        next->taken == Flow::kIndirectJump)
      return true;
    if (std::ranges::any_of(next->operations, [&](const Operation& operation) {
          return operation.kind == Operation::kAdd && operation.reg == arch.fp &&
                 operation.base == arch.sp &&
                 (operation.offset == 0 || !arch.frame_record.tops_frame);
        }))
      return true;
    if (next->flow != Flow::kCall) std::ranges::copy(next->targets, std::back_inserter(pending));
    if (next->flow == Flow::kNext || next->flow == Flow::kBranch || next->flow == Flow::kCall)
      pending.push_back({at.address + next->size, at.thumb});
  }
  return false;
}

}  // namespace

ModuleCode::ModuleCode(const Module& module, Decoder& decoder, const ModuleTables& tables)
    : module_(module),
      reader_(*module.file(), decoder, CodeReader::Purpose::kRules),
      callees_(reader_),
      functions_(module, callees_, tables),
      rules_(module, callees_, functions_),
      end_of_program_entry_(EndOfProgramEntry(module, reader_)) {}

const FunctionAnalysis* ModuleCode::AnalyzeCallee(const CallTarget& target) {
  if (target.file != this || reader_.IsInPlt(target.entry.address)) return nullptr;
  const std::optional<FunctionBounds> bounds = functions_.BoundsAround(target.entry.address);
  // Without its end, a tail call of the next function would pass for a jump within this one.
  const CodeAddress entry_if_local = {target.entry.address - reader_.arch().local_entry_offset,
                                      target.entry.thumb};
  const bool is_entry =
      bounds && (bounds->entry == target.entry || bounds->entry == entry_if_local);
  return is_entry ? &functions_.Analyze(*bounds) : &functions_.AnalyzeFrom(target.entry);
}

ModuleCode::CallTarget ModuleCode::CallTargetBefore(CodeAddress return_address) {
  const std::optional<DecodedInstruction> call = reader_.CallBefore(return_address);
  if (!call) return {};
  if (call->targets.empty()) {
    // Read backwards, a call seems whole without its prefix.
    const std::optional<DecodedInstruction> prefixed =
        reader_.DecodeAlone(return_address.address - call->size - 1);
    return {.enters_kernel = prefixed && prefixed->is_syscall && prefixed->size == call->size + 1};
  }
  return {this, call->targets[0], callees_.ImportAt(call->targets[0].address)};
}

bool ModuleCode::MayMakeRecord(CodeAddress entry) {
  const auto [found, is_new] = may_make_record_.try_emplace(entry);
  if (is_new) found->second = MayPointFpAtStack(reader_, entry);
  return found->second;
}

bool ModuleCode::StartsFunctionAround(const CallTarget& target, uint64_t address) {
  if (!target.import.empty()) {
    const FunctionSymbol* symbol = module_.symbols().Find(address);
    return symbol != nullptr && symbol->name.substr(0, symbol->name.find('@')) == target.import;
  }
  return target.file == this && functions_.AnalyzeFrom(target.entry).Find(address) != nullptr;
}

std::optional<CodeAddress> ModuleCode::ReturnFromMain() {
  if (!return_from_main_) return_from_main_ = FindReturnFromMain(module_, callees_);
  return *return_from_main_;
}

bool ModuleCode::IsSharedWithNewThread(uint64_t address) const {
  // Without LR, the new thread has no return address, so its walk stops by itself.
  if (!reader_.arch().has_lr()) return false;
  return reader_.idioms().RoleInClone(address) == CloneRole::kShared ||
         RoleInBareClone(address) == CloneRole::kShared ||
         FollowsClone(reader_, {address, false}) ||
         (reader_.habits().has_two_instruction_sets && FollowsClone(reader_, {address, true}));
}

CloneRole ModuleCode::RoleInBareClone(uint64_t address) const {
  if (functions_.tables().Find(address)) return CloneRole::kNone;
  return RoleByShapeOfClone(reader_, address);
}

bool ModuleCode::MayBeLanding(CodeAddress at, uint64_t end_of_function) {
  constexpr size_t kMaxInstructions = 1000;
  const auto is_hook = [&](uint64_t address) {
    const std::optional<DecodedInstruction> call = reader_.Decode({address});
    return call && call->flow == Flow::kCall && callees_.EffectOf(*call).is_trivial;
  };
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
      // A debugger's hook is called after the copy. On aarch64, GCC 14 then turns SME off.
      if (!effect.is_trivial && !is_hook(address - instruction->size)) return false;
    } else {
      for (const CodeAddress& target : instruction->targets) pending.push_back(target.address);
    }
    if (flow == Flow::kNext || flow == Flow::kBranch || flow == Flow::kCall)
      pending.push_back(address + instruction->size);
  }
  return true;
}

bool ModuleCode::MayEnterHandlers(const CallTarget& target) {
  // An import cannot be read, but the Itanium C++ ABI names these.
  if (!target.import.empty()) {
    return target.import.starts_with("_Unwind_Resume") ||
           target.import == "_Unwind_RaiseException" || target.import == "_Unwind_ForcedUnwind";
  }
  const auto [found, is_new] = enters_handlers_.try_emplace(target.entry);
  if (is_new) {
    const std::optional<TableEntry> entry = functions_.tables().Find(target.entry.address);
    found->second = entry && entry->table->method() == Method::kCfi &&
                    entry->RuleAt(entry->end - 1).enters_handlers;
  }
  return found->second;
}

}  // namespace truestack
