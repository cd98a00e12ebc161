#include "unwind/arch/riscv64/encoding.h"

#include <algorithm>
#include <array>

namespace truestack::riscv {
namespace {

// Joins ranges of bits, each given by its highest and its lowest. The first is the most
// significant.
int Gather(uint32_t word, std::initializer_list<std::pair<int, int>> ranges,
           bool is_signed = false) {
  int value = is_signed && (word >> ranges.begin()->first & 1) != 0 ? -1 : 0;
  for (const auto& [high, low] : ranges)
    value = value << (high - low + 1) | static_cast<int>(word >> low & ((2U << (high - low)) - 1));
  return value;
}

Fields FullFields(uint32_t word) {
  const auto bits = [&](int high, int low) { return Gather(word, {{high, low}}); };
  Fields out = {bits(6, 0), bits(14, 12), bits(11, 7), bits(19, 15), bits(24, 20), 0, 4};
  switch (out.opcode) {
    case kOpStore:
    case kOpStoreFloat:
      out.immediate = Gather(word, {{31, 25}, {11, 7}}, true);
      break;
    case kOpBranch:
      out.immediate = Gather(word, {{31, 31}, {7, 7}, {30, 25}, {11, 8}}, true) << 1;
      break;
    case kOpJal:
      out.immediate = Gather(word, {{31, 31}, {19, 12}, {20, 20}, {30, 21}}, true) << 1;
      break;
    case kOpLui:
    case kOpAuipc:
      out.immediate = Gather(word, {{31, 12}}, true) << 12;
      break;
    case kOpRegister:
    case kOpRegister32:
    case kOpFloat:
      out.immediate = bits(31, 25);
      break;
    default:
      out.immediate = Gather(word, {{31, 20}}, true);
  }
  return out;
}

// The other major opcodes are reserved, or belong to vendors.
bool IsStandard(int opcode) {
  constexpr std::array kOthers = {0x0b, 0x2b, 0x5b, 0x6b, 0x7b};
  return (opcode & 0x1f) != 0x1f && std::ranges::find(kOthers, opcode) == kOthers.end();
}

// Zcb's c.lbu, c.lhu, c.lh, c.sb and c.sh.
std::optional<Fields> ExpandNarrowAccess(uint32_t half, int base, int reg) {
  constexpr int kByte = 0;
  constexpr int kHalfword = 1;
  constexpr int kUnsigned = 4;
  const int offset = Gather(half, {{5, 5}, {6, 6}});
  const bool is_odd = (offset & 1) != 0;
  switch (Gather(half, {{12, 10}})) {
    case 0:
      return Fields{kOpLoad, kByte | kUnsigned, reg, base, kZero, offset};
    case 1:
      return Fields{kOpLoad, kHalfword | (is_odd ? 0 : kUnsigned), reg, base, kZero, offset & 2};
    case 2:
      return Fields{kOpStore, kByte, kZero, base, reg, offset};
    case 3:
      if (!is_odd) return Fields{kOpStore, kHalfword, kZero, base, reg, offset};
      [[fallthrough]];
    default:
      return std::nullopt;
  }
}

// c.srli, c.srai, c.andi, and the operations on two of x8 to x15. Zcb's product, extensions and
// complement are told only by the register that they write.
Fields ExpandArithmetic(uint32_t half, int rd, int rs2, int immediate) {
  constexpr int kShiftRight = 5;
  const int kind = Gather(half, {{11, 10}});
  if (kind < 2) return {kOpImmediate, kShiftRight, rd, rd, kZero, kind << 10 | (immediate & 63)};
  if (kind == 2) return {kOpImmediate, kAnd, rd, rd, kZero, immediate};
  const int which = Gather(half, {{6, 5}});
  const bool is_32 = immediate < 0;
  const int funct3 = is_32 ? 0 : std::array{0, 4, 6, kAnd}[which];
  return {is_32 ? kOpRegister32 : kOpRegister, funct3, rd, rd, rs2, which == 0 ? kSubtract : 0};
}

std::optional<Fields> Expand(uint32_t half) {
  const auto bits = [&](std::initializer_list<std::pair<int, int>> ranges, bool is_signed = false) {
    return Gather(half, ranges, is_signed);
  };
  const int rd = bits({{11, 7}});
  const int rs2 = bits({{6, 2}});
  const int high = 8 + (rd & 7);
  const int low = 8 + (rs2 & 7);
  const int small = bits({{12, 12}, {6, 2}}, true);
  const int funct3 = bits({{15, 13}});
  // Of loads and stores.
  const int width = (funct3 & 3) == kWord ? kWord : kDoubleword;
  const bool is_float = (funct3 & 3) == 1;
  const int load = is_float ? kOpLoadFloat : kOpLoad;
  const int store = is_float ? kOpStoreFloat : kOpStore;
  const int offset =
      width == kWord ? bits({{5, 5}, {12, 10}, {6, 6}}) << 2 : bits({{6, 5}, {12, 10}}) << 3;

  // In octal: the quadrant, then funct3.
  switch ((half & 3) << 3 | funct3) {
    case 000:
      if (half == 0) return Fields{};
      if (bits({{12, 5}}) == 0) return std::nullopt;
      return Fields{kOpImmediate, 0,     low,
                    kSp,          kZero, bits({{10, 7}, {12, 11}, {5, 5}, {6, 6}}) << 2};
    case 001:
    case 002:
    case 003:
      return Fields{load, width, low, high, kZero, offset};
    case 004:
      return ExpandNarrowAccess(half, high, low);
    case 005:
    case 006:
    case 007:
      return Fields{store, width, kZero, high, low, offset};
    case 010:
      return Fields{kOpImmediate, 0, rd, rd, kZero, small};
    case 011:
      return Fields{kOpImmediate32, 0, rd, rd, kZero, small};
    case 012:
      return Fields{kOpImmediate, 0, rd, kZero, kZero, small};
    case 013:
      // Zcmop's c.mop.N write no register. Zicfiss's c.sspush and c.sspopchk are two of them.
      if (small == 0 && rd % 2 == 1 && rd < 16) return Fields{kOpImmediate32};
      if (small == 0) return std::nullopt;
      if (rd != kSp) return Fields{kOpLui, 0, rd, kZero, kZero, small << 12};
      return Fields{kOpImmediate, 0,
                    kSp,          kSp,
                    kZero,        bits({{12, 12}, {4, 3}, {5, 5}, {2, 2}, {6, 6}}, true) << 4};
    case 014:
      return ExpandArithmetic(half, high, low, small);
    case 015:
      return Fields{
          kOpJal,
          0,
          kZero,
          kZero,
          kZero,
          bits({{12, 12}, {8, 8}, {10, 9}, {6, 6}, {7, 7}, {2, 2}, {11, 11}, {5, 3}}, true) << 1};
    case 016:
    case 017:
      return Fields{kOpBranch, funct3 & 1,
                    kZero,     high,
                    kZero,     bits({{12, 12}, {6, 5}, {2, 2}, {11, 10}, {4, 3}}, true) << 1};
    case 020:
      return Fields{kOpImmediate, 1, rd, rd, kZero, small & 63};
    case 021:
    case 022:
    case 023:
      return Fields{load,
                    width,
                    rd,
                    kSp,
                    kZero,
                    width == kWord ? bits({{3, 2}, {12, 12}, {6, 4}}) << 2
                                   : bits({{4, 2}, {12, 12}, {6, 5}}) << 3};
    case 024:
      if (rs2 != kZero) return Fields{kOpRegister, 0, rd, small < 0 ? rd : kZero, rs2};
      if (rd == kZero) return Fields{kOpSystem, 0, kZero, kZero, kZero, 1};
      return Fields{kOpJalr, 0, small < 0 ? kRa : kZero, rd};
    case 025:
    case 026:
    case 027:
      return Fields{
          store, width,
          kZero, kSp,
          rs2,   width == kWord ? bits({{8, 7}, {12, 9}}) << 2 : bits({{9, 7}, {12, 10}}) << 3};
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Fields> ReadFields(ByteReader& in) {
  const uint32_t half = in.U16();
  if ((half & 3) != 3) return in.ok() ? Expand(half) : std::nullopt;
  const Fields fields = FullFields(half | uint32_t{in.U16()} << 16);
  return in.ok() && IsStandard(fields.opcode) ? std::optional(fields) : std::nullopt;
}

}  // namespace truestack::riscv
