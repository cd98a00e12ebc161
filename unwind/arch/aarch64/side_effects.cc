// By the encoding classes of the Arm Architecture Reference Manual, section C4.1.
#include "unwind/arch/side_effects.h"

namespace truestack {
namespace {

int Field(uint32_t word, int low, int width) {
  return static_cast<int>(word >> low & ((1U << width) - 1));
}

int64_t Signed(uint32_t word, int low, int width) {
  return static_cast<int32_t>(word << (32 - low - width)) >> (32 - width);
}

int VectorAt(uint32_t word, int low) {
  const int number = Field(word, low, 5);
  return number >= 8 && number < 16 ? number - 8 : -1;
}

// ld1 and st1, of `count` whole registers.
SideEffects Several(uint32_t word, int count) {
  const bool is_load = Field(word, 22, 1) != 0;
  SideEffects effects = SideEffects::Known(!is_load);
  effects.transfer = {
      .is_load = is_load, .size = 8 << Field(word, 30, 1), .base = Field(word, 5, 5)};
  for (int i = 0; i < count; ++i) effects.transfer.Add(VectorAt(word + i, 0));
  // The decoder may not tell of a base that is written back.
  effects.is_known = Field(word, 23, 1) == 0;
  return effects;
}

SideEffects LoadOrStore(uint32_t word) {
  const auto flag = [&](int bit) { return Field(word, bit, 1) != 0; };
  constexpr std::array kOpcodesByCount = {0b0111, 0b1010, 0b0110, 0b0010};
  const auto* opcode = std::ranges::find(kOpcodesByCount, Field(word, 12, 4));
  if ((word & 0xbf200000) == 0x0c000000 && opcode != kOpcodesByCount.end())
    return Several(word, static_cast<int>(opcode - kOpcodesByCount.begin()) + 1);
  const bool is_pair = (word & 0x38000000) == 0x28000000;
  const bool is_single = (word & 0x38000000) == 0x38000000;
  const bool is_indexed = is_single && !flag(24) && flag(21);
  if ((!is_pair && !is_single) || (is_indexed && Field(word, 10, 2) != 2)) return {};
  const bool is_load = is_single && !flag(26) ? Field(word, 22, 2) != 0 : flag(22);
  SideEffects effects = SideEffects::Known(!is_load);
  if (!flag(26)) return effects;

  SideEffects::Transfer transfer = {.is_load = is_load, .base = Field(word, 5, 5)};
  transfer.Add(VectorAt(word, 0));
  if (is_pair) {
    transfer.Add(VectorAt(word, 10));
    transfer.size = 4 << Field(word, 30, 2);
    transfer.offset = Field(word, 23, 2) == 1 ? 0 : Signed(word, 15, 7) * transfer.size;
  } else {
    transfer.size = flag(23) ? 16 : 1 << Field(word, 30, 2);
    transfer.offset = flag(24)                  ? int64_t{Field(word, 10, 12)} * transfer.size
                      : Field(word, 10, 2) == 1 ? 0
                                                : Signed(word, 12, 9);
  }
  if (is_indexed) transfer.base = kNoRegister;
  if (transfer.size >= 8) {
    effects.transfer = transfer;
  } else if (is_load) {
    for (int i = 0; i < transfer.count; ++i) effects.Overwrite(transfer.vectors[i]);
  }
  return effects;
}

SideEffects FloatingPoint(uint32_t word) {
  const bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
  const int opcode = Field(word, 16, 3);
  const bool writes_no_vector = (converts && opcode != 2 && opcode != 3 && opcode != 7) ||
                                (word & 0xbfe0ec00) == 0x0e002c00 ||  // smov, umov
                                (word & 0x5f203c00) == 0x1e202000 ||  // fcmp
                                (word & 0x5f200c00) == 0x1e200400;    // fccmp
  SideEffects effects = SideEffects::Known();
  // A general register may be parked in a vector one.
  if (converts && opcode == 7) return SideEffects::MayOverwrite(VectorAt(word, 0));
  if (writes_no_vector || VectorAt(word, 0) < 0) return effects;
  // These may write only the upper half, which no function need keep, or copy a saved value back.
  const bool may_keep = (word & 0xdf000000) == 0x4e000000 || (word & 0xfffffc00) == 0x1e604000 ||
                        (word & 0xfff7fc00) == 0x9e670000 || (word & 0xdf800400) == 0x4f000400;
  if (may_keep) return SideEffects::MayOverwrite(VectorAt(word, 0));
  effects.Overwrite(VectorAt(word, 0));
  return effects;
}

}  // namespace

SideEffects ReadAarch64SideEffects(const Architecture& /*arch*/, CodeAddress /*at*/, Bytes code) {
  const uint32_t word = ByteReader(code).U32();
  const int group = Field(word, 25, 4);
  if ((group & 0b0101) == 0b0100) return LoadOrStore(word);
  if ((group & 0b0111) == 0b0111) return FloatingPoint(word);
  const bool is_hint = (word & 0xfffff01f) == 0xd503201f;
  const bool may_sign = (is_hint && word != 0xd503201f) || (word & 0xffff0000) == 0xdac10000 ||
                        (word & 0xffc0001f) == 0xf380001f;
  if (may_sign) return {.may_store = false};
  if (group < 0b0100 || (Field(word, 25, 7) == 0b1101010 && !is_hint)) return {};  // SVE, system
  return SideEffects::Known();
}

}  // namespace truestack
