#include "unwind/arch/riscv64/encoding.h"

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

// c.srli, c.srai, c.andi, and the operations on two of x8 to x15.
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

Fields Expand(uint32_t half) {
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
      if (half == 0) return {};
      return {kOpImmediate, 0, low, kSp, kZero, bits({{10, 7}, {12, 11}, {5, 5}, {6, 6}}) << 2};
    case 001:
    case 002:
    case 003:
      return {load, width, low, high, kZero, offset};
    case 005:
    case 006:
    case 007:
      return {store, width, kZero, high, low, offset};
    case 010:
      return {kOpImmediate, 0, rd, rd, kZero, small};
    case 011:
      return {kOpImmediate32, 0, rd, rd, kZero, small};
    case 012:
      return {kOpImmediate, 0, rd, kZero, kZero, small};
    case 013:
      if (rd != kSp) return {kOpLui, 0, rd, kZero, kZero, small << 12};
      return {kOpImmediate, 0,     kSp,
              kSp,          kZero, bits({{12, 12}, {4, 3}, {5, 5}, {2, 2}, {6, 6}}, true) << 4};
    case 014:
      return ExpandArithmetic(half, high, low, small);
    case 015:
      return {
          kOpJal,
          0,
          kZero,
          kZero,
          kZero,
          bits({{12, 12}, {8, 8}, {10, 9}, {6, 6}, {7, 7}, {2, 2}, {11, 11}, {5, 3}}, true) << 1};
    case 016:
    case 017:
      return {kOpBranch, funct3 & 1, kZero,
              high,      kZero,      bits({{12, 12}, {6, 5}, {2, 2}, {11, 10}, {4, 3}}, true) << 1};
    case 020:
      return {kOpImmediate, 1, rd, rd, kZero, small & 63};
    case 021:
    case 022:
    case 023:
      return {load,
              width,
              rd,
              kSp,
              kZero,
              width == kWord ? bits({{3, 2}, {12, 12}, {6, 4}}) << 2
                             : bits({{4, 2}, {12, 12}, {6, 5}}) << 3};
    case 024:
      if (rs2 != kZero) return {kOpRegister, 0, rd, small < 0 ? rd : kZero, rs2};
      if (rd == kZero) return {kOpSystem, 0, kZero, kZero, kZero, 1};
      return {kOpJalr, 0, small < 0 ? kRa : kZero, rd};
    case 025:
    case 026:
    case 027:
      return {store, width,
              kZero, kSp,
              rs2,   width == kWord ? bits({{8, 7}, {12, 9}}) << 2 : bits({{9, 7}, {12, 10}}) << 3};
    default:
      return {};
  }
}

}  // namespace

std::optional<Fields> ReadFields(ByteReader& in) {
  const uint32_t half = in.U16();
  const Fields fields =
      (half & 3) == 3 ? FullFields(half | uint32_t{in.U16()} << 16) : Expand(half);
  const bool is_longer = (half & 0x1f) == 0x1f;
  return in.ok() && !is_longer ? std::optional(fields) : std::nullopt;
}

}  // namespace truestack::riscv
