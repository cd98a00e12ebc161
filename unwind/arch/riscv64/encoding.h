// The fields of an RVA23 instruction, by the opcode maps of the RISC-V Unprivileged ISA. A
// compressed instruction gives those of the full one that it stands for.
#pragma once

#include <optional>

#include "unwind/io/byte_reader.h"

namespace truestack::riscv {

inline constexpr int kZero = 0;
inline constexpr int kRa = 1;
inline constexpr int kSp = 2;
inline constexpr int kT0 = 5;
inline constexpr int kA0 = 10;
inline constexpr int kPc = 32;  // Its number here, and in no instruction.

enum Opcode : uint8_t {
  kOpLoad = 0x03,
  kOpLoadFloat = 0x07,
  kOpFence = 0x0f,
  kOpImmediate = 0x13,
  kOpAuipc = 0x17,
  kOpImmediate32 = 0x1b,
  kOpStore = 0x23,
  kOpStoreFloat = 0x27,
  kOpAtomic = 0x2f,
  kOpRegister = 0x33,
  kOpLui = 0x37,
  kOpRegister32 = 0x3b,
  kOpFirstFused = 0x43,
  kOpLastFused = 0x4f,
  kOpFloat = 0x53,
  kOpVector = 0x57,
  kOpBranch = 0x63,
  kOpJalr = 0x67,
  kOpJal = 0x6f,
  kOpSystem = 0x73,
  kOpVectorCrypto = 0x77,
};

// Values of funct3 and funct7.
inline constexpr int kWord = 2;
inline constexpr int kDoubleword = 3;
inline constexpr int kAnd = 7;
inline constexpr int kSubtract = 0x20;

struct Fields {
  int opcode = 0;  // 0 for the instruction that is defined to be illegal.
  int funct3 = 0;
  int rd = kZero;
  int rs1 = kZero;
  int rs2 = kZero;
  int64_t immediate = 0;  // funct7, where there are three registers.
  uint8_t size = 2;
};

// Nothing if the bytes run out, or the instruction is reserved, a vendor's or longer than 32 bits.
std::optional<Fields> ReadFields(ByteReader& in);

}  // namespace truestack::riscv
