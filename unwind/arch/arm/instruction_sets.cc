// The bytes around an address are read as a sequence of Thumb instructions, ARM instructions and
// literals. Each item costs the bits of surprise in it, and so does a change of kind, which is
// cheap only where control cannot run on. The cheapest reading through the address is the
// likeliest.
#include "unwind/arch/arm/instruction_sets.h"

#include <algorithm>
#include <array>

#include "unwind/arch/arm/opcode_surprise.h"

namespace truestack {
namespace {

enum Kind { kThumb, kArm, kData, kKinds };

constexpr int kReach = 32;  // In halfwords, to either side.
constexpr int kSure = 9;    // Bits by which one reading must beat another to rule it out.
constexpr int kNever = 1 << 20;

int Surprise(std::string_view table, uint16_t halfword) {
  const char digit = table[halfword >> 8];
  return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

// What it costs for the next item to be of another kind.
constexpr int kAfterEnd = 3;
constexpr int kAfterCall = 9;
constexpr int kInMidFlow = 24;

struct Item {
  int halfwords;
  int bits;
  int change;
};

Item ThumbItem(uint16_t first, uint16_t second) {
  const int bits = Surprise(kThumbSurprise, first) + 8;
  if (first < 0xe800) {
    // b, pop with PC, bx, udf, and the two forms of nop that pad a function.
    const bool ends = first >> 11 == 0x1c || first >> 8 == 0xbd || first >> 7 == 0x8e ||
                      first >> 8 == 0xde || first == 0xbf00 || first == 0x46c0;
    return {1, bits, ends ? kAfterEnd : kInMidFlow};
  }
  const bool branches = first >> 11 == 0x1e && second >= 0x8000;
  const bool loads_pc = (first == 0xe8bd && second >= 0x8000) || first == 0xe8df ||
                        ((first & 0xff70) == 0xf850 && second >= 0xf000);
  const bool ends = loads_pc || (branches && (second & 0x5000) == 0x1000);
  return {2, bits + 15, ends ? kAfterEnd : branches ? kAfterCall : kInMidFlow};
}

Item ArmItem(uint16_t low, uint16_t high, uint16_t high_before) {
  const int top = high >> 8;
  // b, bx, a load or an addition into PC, udf, and nop.
  const bool ends = top == 0xea || (high == 0xe12f && low >> 4 == 0xff1) ||
                    (top >= 0xe0 && top <= 0xe7 && low >= 0xf000) ||
                    (top >> 1 == 0x74 && (high & 0x10) != 0 && low >= 0x8000) || high == 0xe7f0;
  const bool calls = top == 0xeb || top >> 1 == 0x7d;
  // Hand-written code has runs of one condition, or of vector instructions.
  int surprise = Surprise(kArmSurprise, high);
  if (high < 0x4000 && high >> 13 == high_before >> 13)
    surprise = std::min(surprise, Surprise(kArmSurprise, 0xe000 | (high & 0xfff)) + 2);
  if (top >= 0xf2 && top <= 0xf4 && top == high_before >> 8) surprise = 4;
  return {2, surprise + 23, ends ? kAfterEnd : calls ? kAfterCall : kInMidFlow};
}

// Most literals are small offsets. A table of branch offsets may end in half a word.
Item DataItem(bool aligned, uint16_t high) {
  if (!aligned) return {1, 17, 1};
  return {2, high < 0x100 || high >= 0xff00 ? 25 : 34, 1};
}

// The cost of the cheapest reading in which an item of each kind starts at `address`.
std::array<int, kKinds> CostsAt(const Code& code, uint64_t address) {
  constexpr int kSize = 2 * kReach;
  const uint64_t start = address - uint64_t{2} * kReach;
  std::array<uint16_t, kSize + 1> halfwords;
  for (int i = 0; i <= kSize; ++i)
    halfwords[i] = ByteReader(code.BytesAt(start + uint64_t{2} * i)).U16();
  const auto item_at = [&](int i, int kind) -> Item {
    const bool aligned = (start + uint64_t{2} * i) % 4 == 0;
    if (kind == kThumb) return ThumbItem(halfwords[i], halfwords[i + 1]);
    if (kind == kData) return DataItem(aligned, halfwords[i + 1]);
    return aligned ? ArmItem(halfwords[i], halfwords[i + 1], halfwords[std::max(i - 1, 0)])
                   : Item{1, kNever, 0};
  };

  // An item may straddle either end of the window.
  constexpr int kHalfword = 15;
  std::array<std::array<int, kKinds>, kSize + 2> up_to;
  std::array<std::array<int, kKinds>, kSize + 2> on_from;
  up_to.fill({kNever, kNever, kNever});
  up_to[0].fill(0);
  up_to[1].fill(kHalfword);
  on_from[kSize].fill(kHalfword);
  on_from[kSize + 1].fill(0);
  for (int i = 0; i < kReach; ++i) {
    for (int kind = 0; kind < kKinds; ++kind) {
      const Item ahead = item_at(i, kind);
      const Item behind = item_at(kSize - 1 - i, kind);
      int& rest = on_from[kSize - 1 - i][kind] = kNever;
      for (int next = 0; next < kKinds; ++next) {
        int& total = up_to[i + ahead.halfwords][next];
        total = std::min(total, up_to[i][kind] + ahead.bits + (next == kind ? 0 : ahead.change));
        rest = std::min(rest, behind.bits + (next == kind ? 0 : behind.change) +
                                  on_from[kSize - 1 - i + behind.halfwords][next]);
      }
    }
  }
  std::array<int, kKinds> costs;
  for (int kind = 0; kind < kKinds; ++kind)
    costs[kind] = up_to[kReach][kind] + on_from[kReach][kind];
  return costs;
}

}  // namespace

Readings PossibleReadingsAt(const Code& code, uint64_t address) {
  if (address % 4 != 0) return {CodeAddress{address, true}};
  if (code.IsInPlt(address)) {
    constexpr uint16_t kBxPc = 0x4778;
    return {CodeAddress{address, ByteReader(code.BytesAt(address)).U16() == kBxPc}};
  }
  const std::array<int, kKinds> costs = CostsAt(code, address);
  Readings readings;
  if (costs[kThumb] < costs[kArm] + kSure) readings.push_back({address, true});
  if (costs[kArm] < costs[kThumb] + kSure) readings.push_back({address, false});
  return readings;
}

// A halfword that cannot start a wide instruction ends one, whichever its size. Pairs follow.
bool IsMidInstruction(const Code& code, uint64_t address) {
  int count = 0;
  while (count < kReach && ByteReader(code.BytesAt(address -= 2)).U16() >= 0xe800) ++count;
  return count % 2 != 0;
}

bool MayStartInstruction(const Code& code, CodeAddress at) {
  const std::array<int, kKinds> costs = CostsAt(code, at.address);
  return costs[at.thumb ? kThumb : kArm] < *std::min_element(costs.begin(), costs.end()) + kSure;
}

}  // namespace truestack
