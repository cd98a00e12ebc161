// By the opcode maps of the Power ISA, version 3.1.
#include "unwind/arch/side_effects.h"

#include <algorithm>

namespace truestack {
namespace {

int Field(uint32_t word, int low, int width) {
  return static_cast<int>(word >> low & ((1U << width) - 1));
}

bool IsOneOf(int value, std::initializer_list<int> values) {
  return std::ranges::find(values, value) != values.end();
}

// Places in the architecture's list.
int Float(int number) { return number >= 14 ? number - 14 : -1; }
int Vector(int number) { return number >= 20 ? number - 20 + 18 : -1; }
int FlagsSetBy(uint32_t word) {
  const int field = Field(word, 23, 3);
  return field >= 2 && field <= 4 ? field - 2 + 30 : -1;
}

SideEffects Overwriting(int vector) {
  SideEffects effects = SideEffects::Known();
  effects.Overwrite(vector);
  return effects;
}

SideEffects Moving(bool is_load, int vector, int size, int base, int index, int64_t offset) {
  SideEffects effects = SideEffects::Known(!is_load);
  effects.transfer = {
      .is_load = is_load, .size = size, .base = base, .index = index, .offset = offset};
  effects.transfer.Add(vector);
  return effects;
}

SideEffects Indexed(uint32_t word) {
  const int extended = Field(word, 1, 10);
  const int column = extended % 32;
  const int row = extended / 32;
  if (extended == 0 || extended == 32) return Overwriting(FlagsSetBy(word));
  if (extended == 103 || extended == 231) {  // lvx, stvx
    const int base = Field(word, 16, 5);
    const int index = Field(word, 11, 5);
    return Moving(extended == 103, Vector(Field(word, 21, 5)), 16, base == 0 ? index : base,
                  base == 0 ? kNoRegister : index, 0);
  }
  if (IsOneOf(column, {8, 9, 10, 11, 15, 24, 26, 27, 28}) || IsOneOf(extended, {19, 339, 467}))
    return SideEffects::Known();
  if ((column == 21 || column == 23) && row < 14) return SideEffects::Known((row & 4) != 0);
  return {};
}

}  // namespace

SideEffects ReadPpc64leSideEffects(const Architecture& /*arch*/, CodeAddress /*at*/, Bytes code) {
  const uint32_t word = ByteReader(code).U32();
  const int opcode = Field(word, 26, 6);
  const int target = Field(word, 21, 5);
  const int base = Field(word, 16, 5) == 0 ? kNoRegister : Field(word, 16, 5);
  const auto offset = static_cast<int16_t>(word);
  if (opcode == 10 || opcode == 11) return Overwriting(FlagsSetBy(word));
  if (opcode == 31) return Indexed(word);
  if (opcode == 48) return Overwriting(Float(target));
  if (opcode == 50 || opcode == 54)
    return Moving(opcode == 50, Float(target), 8, base, kNoRegister, offset);
  if (opcode == 61 && Field(word, 0, 2) == 1 && Field(word, 3, 1) == 1)  // lxv, stxv
    return Moving(Field(word, 2, 1) == 0, Vector(target), 16, base, kNoRegister, offset & ~15);
  // The arithmetic that has its opcode in five bits.
  if ((opcode == 59 || opcode == 63) && Field(word, 1, 5) >= 18 && Field(word, 1, 5) != 23)
    return Overwriting(Float(target));
  if (opcode == 63 && Field(word, 1, 10) == 72)
    return SideEffects::MayOverwrite(Float(target));  // fmr
  // All of these write a vector, but for mtvscr and those that give a general register.
  if (opcode == 4 && !IsOneOf(Field(word, 0, 11), {1538, 1604}) && Field(word, 0, 6) != 13 &&
      Field(word, 2, 4) != 12)
    return SideEffects::MayOverwrite(Vector(target));
  if (IsOneOf(opcode, {36, 37, 38, 39, 44, 45, 52, 62})) return SideEffects::Known(true);
  if (IsOneOf(opcode, {7, 8, 16, 18, 58}) || (opcode >= 12 && opcode <= 15) ||
      (opcode >= 20 && opcode <= 43) || (opcode == 19 && IsOneOf(Field(word, 1, 10), {16, 528})))
    return SideEffects::Known();
  return {.may_store = !IsOneOf(opcode, {4, 19, 59, 60, 63})};
}

}  // namespace truestack
