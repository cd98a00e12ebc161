// By the encoding tables of the Arm Architecture Reference Manual for ARMv7-A, chapters A5 to A7.
#include "unwind/arch/side_effects.h"

namespace truestack {
namespace {

int Field(uint32_t word, int low, int width) {
  return static_cast<int>(word >> low & ((1U << width) - 1));
}

int HalfOf(int single) { return single >= 16 && single < 32 ? single - 16 : -1; }

// As the number of its first single-precision register.
int Destination(uint32_t word, bool is_double) {
  return is_double ? 2 * (Field(word, 22, 1) << 4 | Field(word, 12, 4))
                   : Field(word, 12, 4) << 1 | Field(word, 22, 1);
}

// vldr, vstr, vldm and vstm, and so vpush and vpop.
SideEffects Transfer(uint32_t word) {
  const bool is_double = Field(word, 8, 1) != 0;
  const bool is_single_access = Field(word, 24, 1) != 0 && Field(word, 21, 1) == 0;
  const int words = Field(word, 0, 8);
  const int first = Destination(word, is_double);
  const int count = is_single_access ? (is_double ? 2 : 1) : words & (is_double ? ~1 : ~0);
  const bool goes_up = Field(word, 23, 1) != 0;
  SideEffects effects = SideEffects::Known(/*may_store=*/Field(word, 20, 1) == 0);
  const int base = Field(word, 16, 4);
  effects.transfer = {.is_load = !effects.may_store,
                      .size = 4,
                      .base = base == 15 ? kNoRegister : base,
                      .offset = goes_up ? (is_single_access ? 4 * words : 0) : -4 * words};
  for (int single = first; single < first + count; ++single) {
    if (single < 16) effects.transfer.offset += 4;
    if (HalfOf(single) >= 0) effects.transfer.Add(HalfOf(single));
  }
  return effects;
}

// Both instruction sets encode these alike, below their top four bits.
SideEffects FloatingPoint(uint32_t word) {
  const bool moves_pair = (word & 0x0fe00000) == 0x0c400000;
  const bool moves_one = (word & 0x0f000010) == 0x0e000010;
  if ((word & 0x0ff00f7f) == 0x0e000a10)  // vmov sN, rM
    return SideEffects::MayOverwrite(HalfOf(Field(word, 16, 4) << 1 | Field(word, 7, 1)));
  if ((word & 0x0ff00ff0) == 0x0c400b10)  // vmov dN, rM, rM
    return SideEffects::MayOverwrite(HalfOf(2 * Field(word, 0, 4)),
                                     HalfOf(2 * Field(word, 0, 4) + 1));
  if (moves_pair || moves_one) return {.may_store = false};
  if (Field(word, 25, 3) == 0b110) return Transfer(word);
  SideEffects effects = SideEffects::Known();
  const bool is_other = (word & 0x00b00040) == 0x00b00040;
  const int opcode = Field(word, 16, 4);
  if (is_other && (opcode == 4 || opcode == 5)) return effects;  // vcmp
  const bool is_double = Field(word, 8, 1) != 0;
  const int first = Destination(word, is_double);
  if (is_other && (opcode == 0 || opcode == 8))  // vmov, vabs, and vcvt from an integer
    return SideEffects::MayOverwrite(HalfOf(first), is_double ? HalfOf(first + 1) : -1);
  // Another conversion's result has a width of its own.
  if (is_other && opcode != 1) return {.may_store = false};
  effects.Overwrite(HalfOf(first));
  if (is_double) effects.Overwrite(HalfOf(first + 1));
  return effects;
}

bool IsFloatingPoint(uint32_t word) {
  return Field(word, 26, 2) == 3 && Field(word, 24, 2) != 3 && Field(word, 9, 3) == 0b101;
}

SideEffects InArmState(uint32_t word) {
  if (word >> 28 == 0xf) return {};
  if (IsFloatingPoint(word)) return FloatingPoint(word);
  const int group = Field(word, 25, 3);
  if (group >= 0b110) return {};
  const bool is_load = Field(word, 20, 1) != 0;
  const bool is_extra_access = group == 0 && (word & 0x90) == 0x90 && (word & 0x01000060) != 0;
  return SideEffects::Known((is_extra_access || (group >= 0b010 && group <= 0b100)) && !is_load);
}

SideEffects InThumbState(ByteReader in) {
  const uint16_t first = in.U16();
  if (first < 0xe800) {
    if (first >> 8 == 0xdf) return {};
    const bool is_access = (first >= 0x5000 && first < 0xa000) || first >> 12 == 0xc;
    return SideEffects::Known((is_access && (first & 0x800) == 0) || first >> 9 == 0x5a);
  }
  const uint32_t word = uint32_t{first} << 16 | in.U16();
  if (word >> 28 == 0xe && IsFloatingPoint(word)) return FloatingPoint(word);
  if ((first & 0xec00) == 0xec00 || (first & 0xff10) == 0xf900) return {};
  const bool is_access = (first & 0xfe00) == 0xe800 || (first & 0xfe00) == 0xf800;
  return SideEffects::Known(is_access && (first & 0x10) == 0);
}

}  // namespace

SideEffects ReadArmSideEffects(const Architecture& /*arch*/, CodeAddress at, Bytes code) {
  return at.thumb ? InThumbState(ByteReader(code)) : InArmState(ByteReader(code).U32());
}

}  // namespace truestack
