// By the opcode maps of the RISC-V Unprivileged ISA.
#include "unwind/arch/side_effects.h"

#include "unwind/arch/riscv64/encoding.h"

namespace truestack {
namespace {

using namespace riscv;  // NOLINT(google-build-using-namespace): most of its names follow.

int VectorOf(int number) {
  if (number == 8 || number == 9) return number - 8;
  return number >= 18 && number <= 27 ? number - 16 : -1;
}

}  // namespace

SideEffects ReadRiscv64SideEffects(const Architecture& /*arch*/, CodeAddress /*at*/, Bytes code) {
  ByteReader bytes(code);
  const std::optional<Fields> in = ReadFields(bytes);
  if (!in) return {};
  SideEffects effects = SideEffects::Known(in->opcode == kOpStore || in->opcode == kOpStoreFloat);
  const bool is_load = in->opcode == kOpLoadFloat;
  if (is_load || in->opcode == kOpStoreFloat) {
    if (in->funct3 != kDoubleword && in->funct3 != kWord) return {};
    if (in->funct3 == kWord && is_load) effects.Overwrite(VectorOf(in->rd));
    if (in->funct3 == kWord) return effects;
    effects.transfer = {.is_load = is_load, .size = 8, .base = in->rs1, .offset = in->immediate};
    effects.transfer.Add(VectorOf(is_load ? in->rd : in->rs2));
  } else if (in->opcode == kOpFloat) {
    const int64_t funct5 = in->immediate >> 2;
    if (funct5 == 0b00100 || funct5 == 0b11110) return SideEffects::MayOverwrite(VectorOf(in->rd));
    if (funct5 != 0b10100 && funct5 != 0b11000 && funct5 != 0b11100)
      effects.Overwrite(VectorOf(in->rd));
  } else if (in->opcode >= kOpFirstFused && in->opcode <= kOpLastFused) {
    effects.Overwrite(VectorOf(in->rd));
  } else if (in->opcode == kOpAtomic || in->opcode == kOpSystem || in->opcode == kOpVector ||
             in->opcode == kOpVectorCrypto || in->opcode == kOpFence) {
    return {};
  }
  return effects;
}

}  // namespace truestack
