// 32-bit Arm has two instruction sets, literals among its code, and conditional instructions.
#include "unwind/arch/idioms.h"

#include <algorithm>

#include "unwind/arch/arm/instruction_sets.h"

namespace truestack {
namespace {

constexpr int kIp = 12;
constexpr uint64_t kMaxSpillDistance = 24;

bool PushesLr(ByteReader in, bool thumb) {
  if (!thumb) {
    const uint32_t word = in.U32();
    return (word & 0xffff4000) == 0xe92d4000 || word == 0xe52de004;
  }
  const uint16_t first = in.U16();
  const uint16_t second = in.U16();
  return first >> 8 == 0xb5 || (first == 0xe92d && (second & 0xe000) == 0x4000) ||
         (first == 0xf84d && second == 0xed04);
}

bool SpillsArguments(const Code& code, CodeAddress at) {
  ByteReader in(code.BytesAt(at.address));
  const uint32_t word = at.thumb ? in.U16() : in.U32();
  constexpr uint32_t kR3 = 8;
  constexpr uint32_t kMovIpSp = 0xe1a0c00d;
  return at.thumb ? (word & 0xfff8) == (0xb400 | kR3) || (word >= 0xb081 && word <= 0xb084)
                  : (word & 0xfffffff8) == (0xe92d0000 | kR3) || word == 0xe52d3004 ||
                        (word >= 0xe24dd004 && word <= 0xe24dd010) || word == kMovIpSp;
}

// Whether some instruction in reach loads the word at `at` as a literal.
bool IsLiteral(const Code& code, CodeAddress at) {
  constexpr uint64_t kReach = 4104;
  const uint64_t word = at.address & ~uint64_t{3};
  const uint64_t reach = std::min(kReach, word - code.StartOfText(word));
  const uint64_t start = (word - reach) & ~uint64_t{3};
  const ByteReader before(code.BytesAt(start));
  for (uint64_t from = start; from < word; from += at.thumb ? 2 : 4) {
    const uint32_t bits = before.At(from - start).U32();
    const uint64_t pc = at.thumb ? (from + 4) & ~uint64_t{3} : from + 8;
    const bool narrow =
        at.thumb && (bits & 0xf800) == 0x4800 && pc + uint64_t{bits & 0xff} * 4 == word;
    const bool wide = at.thumb && (bits & 0xffff) == 0xf8df && pc + (bits >> 16 & 0xfff) == word;
    const bool arm = !at.thumb && (bits & 0x0fff0000) == 0x059f0000 && pc + (bits & 0xfff) == word;
    if ((narrow || wide || arm) && MayStartInstruction(code, {from, at.thumb})) return true;
  }
  return false;
}

// Half an instruction can look like a push, so the analysis checks that the code from there behaves
// like a function.
std::optional<CodeAddress> FindPushBefore(const Code& code, CodeAddress at) {
  const uint64_t step = at.thumb ? 2 : 4;
  for (uint64_t back = step; back <= std::min(kMaxPrologueDistance, at.address); back += step) {
    const CodeAddress push = {at.address - back, at.thumb};
    if (PushesLr(ByteReader(code.BytesAt(push.address)), at.thumb) &&
        MayStartInstruction(code, push) && !IsLiteral(code, push))
      return push;
  }
  return std::nullopt;
}

// A variadic function pushes its argument registers, or makes room for them, before it pushes LR.
// An APCS frame starts with a copy of SP.
std::optional<CodeAddress> FindSpillBefore(const Code& code, CodeAddress push) {
  const uint64_t step = push.thumb ? 2 : 4;
  for (uint64_t back = kMaxSpillDistance; back > 0; back -= step) {
    const CodeAddress spill = {push.address - back, push.thumb};
    if (!SpillsArguments(code, spill)) continue;
    // It counts only if the code runs straight on from it.
    CodeAddress at = spill;
    for (std::optional<DecodedInstruction> next;
         at.address < push.address && (next = code.Decode(at)) && next->flow == Flow::kNext;) {
      at.address += next->size;
    }
    if (at == push && MayStartInstruction(code, spill) && !IsLiteral(code, spill)) return spill;
  }
  return std::nullopt;
}

// The conditional instructions that lead straight to `at`, and then `at` itself.
std::vector<Position> RunUpTo(const Code& code, CodeAddress at) {
  constexpr uint64_t kLongestBlock = 14;
  constexpr size_t kLongestRun = 8;
  const auto is_conditional = [&](uint64_t address) {
    const std::optional<DecodedInstruction> instruction = code.Decode({address});
    return instruction && instruction->condition < kAlways &&
           (address == at.address || instruction->flow == Flow::kNext);
  };
  std::vector<Position> run = {{at}};
  if (!at.thumb && is_conditional(at.address)) {
    while (run.size() < kLongestRun && is_conditional(run.front().at.address - 4))
      run.insert(run.begin(), {{run.front().at.address - 4}});
  }
  for (uint64_t back = 2; at.thumb && back <= kLongestBlock; back += 2) {
    if (ByteReader(code.BytesAt(at.address - back)).U16() >> 8 != 0xbf ||
        IsMidInstruction(code, at.address - back))
      continue;
    std::optional<DecodedInstruction> instruction = code.Decode({at.address - back, true});
    if (!instruction || instruction->if_then == 0) continue;
    std::vector<Position> block = {{{at.address - back + 2, true}, instruction->if_then}};
    while (block.back().at.address < at.address && (instruction = code.Decode(block.back().at))) {
      block.push_back(
          {{block.back().at.address + instruction->size, true}, block.back().NextIfThen()});
    }
    if (block.back().at == at && block.back().if_then != 0) return block;
  }
  return run;
}

// Of the instructions from `start` up to `pc`, which run on `condition`.
std::optional<ConditionalEpilogue::Test> TestBefore(const Code& code, CodeAddress start,
                                                    uint64_t pc, uint8_t condition) {
  constexpr uint8_t kEqual = 0;
  constexpr uint8_t kNotEqual = 1;
  constexpr uint64_t kSize = 4;
  if (start.thumb || condition > kNotEqual) return std::nullopt;
  const std::optional<DecodedInstruction> test = code.Decode({start.address - kSize});
  if (!test || test->condition != kAlways || test->compared == kNoRegister) return std::nullopt;
  for (uint64_t address = start.address; address < pc; address += kSize) {
    const std::optional<DecodedInstruction> passed = code.Decode({address});
    if (!passed || passed->Sets(test->compared)) return std::nullopt;
  }
  return ConditionalEpilogue::Test{test->compared, test->compared_with, condition == kEqual};
}

class ArmIdioms final : public Idioms {
 public:
  explicit ArmIdioms(const Code& code)
      : Idioms(code, {.has_two_instruction_sets = true,
                      .has_data_among_code = true,
                      .frameless_jump_is_tail_call = true,
                      .clone_lacks_table = true,
                      .veneer_register = kIp,
                      .lent_registers = (Bit(kIp) - 1) | Bit(code.arch().sp)}) {}

  Readings ReadingsAt(uint64_t address) const override {
    return PossibleReadingsAt(code_, address);
  }

  bool StartsInstruction(CodeAddress at) const override {
    return !at.thumb || !IsMidInstruction(code_, at.address);
  }

  Position PositionOfSample(CodeAddress at) const override {
    return at.thumb ? RunUpTo(code_, at).back() : Position{at};
  }

  std::optional<ConditionalEpilogue> FindConditionalEpilogue(CodeAddress at) const override {
    const std::vector<Position> run = RunUpTo(code_, at);
    for (const Position& position : std::span(run).first(run.size() - 1)) {
      const DecodedInstruction instruction = *code_.Decode(position.at);
      if (instruction.flow != Flow::kNext || !instruction.Sets(arch_.sp)) continue;
      const uint8_t condition = position.ConditionOf(instruction);
      return ConditionalEpilogue{position, condition,
                                 TestBefore(code_, position.at, at.address, condition)};
    }
    return std::nullopt;
  }

  void ForEachPrologue(CodeAddress at, absl::FunctionRef<bool(CodeAddress)> visit) const override {
    constexpr int kPushesToTry = 16;
    // A function may have moved SP a few instructions before it pushes LR.
    std::optional<CodeAddress> push = CodeAddress{at.address + kMaxSpillDistance, at.thumb};
    for (int tries = 0; tries < kPushesToTry; ++tries) {
      push = FindPushBefore(code_, *push);
      if (!push || !visit(FindSpillBefore(code_, *push).value_or(*push))) return;
    }
  }

  bool MayBeSyscall(Bytes code, bool thumb) const override {
    return thumb ? ByteReader(code).U16() == 0xdf00 : ByteReader(code).U32() == 0xef000000;
  }

  // An APCS frame has it between the frame pointer and the return address.
  bool LoadsCallersSp(Value return_address, Value sp, Value fp) const override {
    const auto beside = [&](int offset) { return Value{sp.base, true, sp.offset + offset}; };
    return sp.loaded && (sp.base == arch_.sp || sp.base == arch_.fp) &&
           fp == beside(-arch_.word_size) && return_address == beside(arch_.word_size);
  }
};

}  // namespace

std::unique_ptr<Idioms> MakeArmIdioms(const Code& code) {
  return std::make_unique<ArmIdioms>(code);
}

}  // namespace truestack
