#include "unwind/engine/code/code_reader.h"

#include <algorithm>

#include "unwind/elf/plt.h"

namespace truestack {

CodeReader::CodeReader(const ElfFile& file, Decoder& decoder, Purpose purpose)
    : file_(file), arch_(*file.arch()), decoder_(decoder), purpose_(purpose) {
  for (const char* name : kPltSections) plt_.push_back(file.FindSection(name));
  idioms_ = MakeIdioms(*this);
}

std::optional<DecodedInstruction> CodeReader::DecodeOne(CodeAddress at) const {
  const Bytes bytes = file_.BytesAt(at.address);
  return habits().reinterprets && idioms_->IsReinterpreted(bytes) ? idioms_->Reinterpret(bytes)
                                                                  : decoder_.Decode(at, bytes);
}

void CodeReader::Inline(DecodedInstruction& call) const {
  const int link = call.links_in_alternate ? arch_.alternate_lr : arch_.lr;
  DecodedInstruction whole = call;
  whole.calls_saver = whole.is_inlined = true;
  whole.clobbered = Bit(link);
  CodeAddress at = call.targets[0];
  for (int count = 0; count < kLongestPrivateRoutine; ++count) {
    const std::optional<DecodedInstruction> next = DecodeOne(at);
    if (!next || next->is_syscall || next->Sets(link)) return;
    if (next->flow != Flow::kNext && next->flow != Flow::kJump) {
      if (next->operations.size() == 1 &&
          next->operations[0] == Operation{Operation::kAdd, arch_.pc, link, 0})
        call = std::move(whole);
      return;
    }
    std::ranges::copy(next->operations, std::back_inserter(whole.operations));
    // A sum with no base is unknown, and keeps its place among the operations.
    for (uint64_t left = next->clobbered; left != 0; left &= left - 1)
      whole.Add(Operation::kAdd, std::countr_zero(left), kNoRegister, 0);
    at = next->flow == Flow::kJump ? next->targets[0] : CodeAddress{at.address + next->size};
  }
}

SideEffects CodeReader::SideEffectsOf(CodeAddress at, const DecodedInstruction& instruction) const {
  const Bytes bytes = BytesAt(at.address);
  if (instruction.is_inlined || (habits().reinterprets && idioms_->IsReinterpreted(bytes)))
    return {};
  return SideEffectReaderOf(arch_)(arch_, at, bytes);
}

std::optional<DecodedInstruction> CodeReader::Decode(CodeAddress at) const {
  constexpr uint64_t kComparisonReach = 24;
  std::optional<DecodedInstruction> instruction = DecodeOne(at);
  if (instruction && !instruction->targets.empty() &&
      (purpose_ == Purpose::kRules || instruction->links_in_alternate)) {
    if (habits().has_retpolines) {
      idioms_->FuseRetpoline(at.address, *instruction);
    } else if (instruction->flow == Flow::kCall &&
               idioms_->IsPrivateCall(at.address, *instruction)) {
      Inline(*instruction);
    }
  } else if (instruction && instruction->flow == Flow::kIndirectJump &&
             purpose_ == Purpose::kRules) {
    idioms_->ExplainIndirectJump(at.address, *instruction);
  }
  for (uint64_t back = 4;
       instruction && instruction->table_index != kNoRegister && back <= kComparisonReach;
       back += 2) {
    const auto before =
        decoder_.Decode({at.address - back, at.thumb}, file_.BytesAt(at.address - back));
    if (!before || before->compared != instruction->table_index) continue;
    instruction->targets.resize(
        std::min<uint64_t>(instruction->targets.size(), uint64_t{before->compared_with} + 1));
    break;
  }
  return instruction;
}

bool CodeReader::IsInPlt(uint64_t address) const {
  for (int back = 0; back < arch_.longest_stub_among_code; back += arch_.instruction_alignment) {
    const uint64_t start = address - address % arch_.instruction_alignment - back;
    const std::optional<SlotJump> jump =
        arch_.match_plt_stub(ByteReader(BytesAt(start), arch_.byte_order), start, 0);
    if (jump && address < jump->end) return true;
  }
  return std::any_of(plt_.begin(), plt_.end(),
                     [&](const Section& section) { return section.Contains(address); });
}

uint64_t CodeReader::StartOfText(uint64_t address) const {
  const Section text = file_.FindSection(".text");
  return text.Contains(address) ? text.address : 0;
}

std::optional<DecodedInstruction> CodeReader::DecodeAlone(uint64_t address) const {
  return habits().has_two_instruction_sets ? std::nullopt : Decode({address});
}

uint64_t CodeReader::PastLandingPad(uint64_t start, uint64_t end) const {
  const std::optional<DecodedInstruction> first = DecodeAlone(start);
  return first && first->is_padding && start + first->size < end ? start + first->size : start;
}

bool CodeReader::JumpsToLazyBinder(uint64_t address) const {
  AbstractState state(arch_);
  for (uint64_t at = plt_.front().address; at < address;) {
    const std::optional<DecodedInstruction> instruction = Decode({at});
    if (!instruction || instruction->flow != Flow::kNext) return false;
    state.Execute(*instruction);
    at += instruction->size;
  }
  return state.HasFrame();
}

std::optional<DecodedInstruction> CodeReader::CallBefore(CodeAddress return_address) const {
  for (const int size : decoder_.call_sizes()) {
    std::optional<DecodedInstruction> call =
        Decode({return_address.address - size, return_address.thumb});
    if (call && call->flow == Flow::kCall && call->size == size) return call;
  }
  return std::nullopt;
}

}  // namespace truestack
