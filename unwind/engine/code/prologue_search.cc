#include "unwind/engine/code/prologue_search.h"

#include <algorithm>

#include "unwind/engine/code/arm_state.h"

namespace truestack {
namespace {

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

bool SpillsArguments(const CodeReader& code, CodeAddress at) {
  ByteReader in(code.file().BytesAt(at.address));
  const uint32_t word = at.thumb ? in.U16() : in.U32();
  constexpr uint32_t kR3 = 8;
  constexpr uint32_t kMovIpSp = 0xe1a0c00d;
  return at.thumb ? (word & 0xfff8) == (0xb400 | kR3) || (word >= 0xb081 && word <= 0xb084)
                  : (word & 0xfffffff8) == (0xe92d0000 | kR3) || word == 0xe52d3004 ||
                        (word >= 0xe24dd004 && word <= 0xe24dd010) || word == kMovIpSp;
}

// Whether some instruction in reach loads the word at `at` as a literal.
bool IsLiteral(const CodeReader& code, CodeAddress at) {
  constexpr uint64_t kReach = 4104;
  const uint64_t word = at.address & ~uint64_t{3};
  const Section text = code.file().FindSection(".text");
  const uint64_t reach = std::min(kReach, word - (text.Contains(word) ? text.address : 0));
  const uint64_t start = (word - reach) & ~uint64_t{3};
  const ByteReader before(code.file().BytesAt(start));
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

}  // namespace

std::optional<CodeAddress> FindPushBefore(const CodeReader& code, CodeAddress at) {
  const uint64_t step = at.thumb ? 2 : 4;
  for (uint64_t back = step; back <= std::min(kMaxPrologueDistance, at.address); back += step) {
    const CodeAddress push = {at.address - back, at.thumb};
    if (PushesLr(ByteReader(code.file().BytesAt(push.address)), at.thumb) &&
        MayStartInstruction(code, push) && !IsLiteral(code, push))
      return push;
  }
  return std::nullopt;
}

std::optional<CodeAddress> FindSpillBefore(const CodeReader& code, CodeAddress push) {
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

}  // namespace truestack
