#include "unwind/engine/code/code_reader.h"

#include <algorithm>

#include "unwind/elf/plt.h"

namespace truestack {

CodeReader::CodeReader(const ElfFile& file, Decoder& decoder)
    : file_(file), arch_(*file.arch()), decoder_(decoder) {
  for (const char* name : kPltSections) plt_.push_back(file.FindSection(name));
  idioms_ = MakeIdioms(*this);
}

std::optional<DecodedInstruction> CodeReader::Decode(CodeAddress at) const {
  constexpr uint64_t kComparisonReach = 24;
  std::optional<DecodedInstruction> instruction = decoder_.Decode(at, file_.BytesAt(at.address));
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
