// The things that a table promises at each instruction: the CFA, the return address, its signature,
// and each callee-saved register.
#pragma once

#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "unwind/arch/architecture.h"

namespace truestack::audit {

enum Item : uint8_t { kCfaItem, kReturnItem, kSignatureItem, kFirstRegisterItem };

using Items = uint64_t;  // A bit for each.

// Without these there is no caller.
inline constexpr Items kFrameItems = Bits({kCfaItem, kReturnItem});
inline constexpr Items kRegisterItems = ~(Bit(kFirstRegisterItem) - 1);

template <typename Visit>
void ForEachItem(Items items, Visit visit) {
  for (; items != 0; items &= items - 1) visit(std::countr_zero(items));
}

// The registers that an architecture's functions must keep, in the order of their items. SP comes
// last.
class KeptRegisters {
 public:
  struct Register {
    int number;
    int size;
    std::optional<int> field_shift = std::nullopt;
  };

  static const KeptRegisters& Of(const Architecture& arch);

  const std::vector<Register>& all() const { return registers_; }
  const Register& OfItem(int item) const { return registers_[item - kFirstRegisterItem]; }
  // Those that a table leaves in their registers, unless it has a rule. SP is not one if the CFA
  // gives it.
  Items in_place() const { return in_place_; }
  // Negative if the register need not be kept.
  int ItemOf(int number) const { return items_[number]; }

 private:
  explicit KeptRegisters(const Architecture& arch);

  const Architecture* arch_;
  std::vector<Register> registers_;
  std::array<int, kEndOfVectors> items_;
  Items in_place_;
};

}  // namespace truestack::audit
