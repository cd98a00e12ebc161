#include "unwind/arch/idioms.h"

#include <algorithm>

namespace truestack {

std::vector<IdiomsMaker*> AllIdiomsMakers();

std::unique_ptr<Idioms> MakeIdioms(const Code& code) {
  IdiomsMaker* make = AllIdiomsMakers().at(IndexOf(code.arch()));
  return make == nullptr ? std::make_unique<Idioms>(code) : make(code);
}

// Decoding from the middle of an instruction falls into step well within the run-up.
bool Idioms::StartsInstruction(CodeAddress at) const {
  constexpr uint64_t kRunUp = 32;
  if (arch_.instruction_alignment == 4) return true;
  uint64_t address = at.address - std::min(at.address, kRunUp);
  while (address < at.address) {
    const std::optional<DecodedInstruction> instruction = code_.Decode({address});
    address += instruction ? instruction->size : arch_.instruction_alignment;
  }
  return address == at.address;
}

bool Idioms::SavesLr(const Operation& operation) const {
  return operation.kind == Operation::kStore && operation.reg == arch_.lr &&
         operation.base == arch_.sp && operation.offset < arch_.linkage_area;
}

bool Idioms::HasSavedLr(const AbstractState& state) const {
  return state.FindSlot(Value::Initial(arch_.lr), arch_.sp).has_value();
}

bool Idioms::UsesLostLr(const DecodedInstruction& instruction, const AbstractState& state) const {
  if (state[arch_.lr].known()) return false;
  return std::ranges::any_of(instruction.operations, [&](const Operation& operation) {
    const bool returns = operation.kind == Operation::kAdd && operation.reg == arch_.pc &&
                         operation.base == arch_.lr;
    return SavesLr(operation) || (returns && state[arch_.sp].known() && state.HasFrame());
  });
}

bool Idioms::WasPopped(int reg, const AbstractState& state) const {
  const Value sp = state[arch_.sp];
  const Value value = state[reg];
  return sp.offset > 0 && value.loaded && sp.IsOffsetFrom(value.base) &&
         value.offset < sp.offset + arch_.linkage_area &&
         (sp.base != arch_.sp || value.offset >= 0);
}

bool Idioms::ReleasesCallersFrame(uint64_t address) const {
  constexpr int kMaxInstructions = 32;
  for (int count = 0; count < kMaxInstructions; ++count) {
    const std::optional<DecodedInstruction> instruction = code_.Decode({address});
    if (!instruction) break;
    for (const Operation& operation : instruction->operations) {
      if (operation.reg == arch_.sp && operation.kind != Operation::kStore)
        return operation.kind == Operation::kAdd && operation.base == arch_.sp &&
               operation.offset > 0;
    }
    if (instruction->flow != Flow::kNext || instruction->Sets(arch_.sp)) break;
    address += instruction->size;
  }
  return false;
}

bool Idioms::IsAfterEpilogue(const AbstractState& state) const {
  const Value sp = state[arch_.sp];
  return WasPopped(arch_.lr, state) || (sp.IsOffsetFrom(arch_.sp) && sp.offset > 0 &&
                                        state[arch_.lr] == Value::Initial(arch_.lr));
}

bool Idioms::FollowsEpilogue(CodeAddress at) const {
  const uint64_t step = at.thumb ? 2 : arch_.instruction_alignment;
  for (uint64_t back = step; back <= habits().epilogue_reach; back += step) {
    if (!StartsInstruction({at.address - back, at.thumb})) continue;
    AbstractState state(arch_);
    CodeAddress next = {at.address - back, at.thumb};
    std::optional<DecodedInstruction> instruction;
    for (; next.address < at.address && (instruction = code_.Decode(next)) &&
           instruction->flow == Flow::kNext && instruction->condition == kAlways;
         next.address += instruction->size) {
      state.Execute(*instruction);
    }
    // A decoder may take the two instructions of a far jump as one.
    const bool arrives =
        next == at || (instruction && instruction->size == 8 && next.address + 4 == at.address);
    const Value sp = state[arch_.sp];
    // An epilogue may load SP together with LR.
    const bool released =
        sp.loaded ? state[arch_.lr].loaded : sp.IsOffsetFrom(arch_.sp) && sp.offset > 0;
    if (arrives && released) return true;
  }
  return false;
}

}  // namespace truestack
