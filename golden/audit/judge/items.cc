#include "golden/audit/judge/items.h"

#include <algorithm>

namespace truestack::audit {

KeptRegisters::KeptRegisters(const Architecture& arch) : arch_(&arch) {
  for (int number = 0; number < kMaxRegisters; ++number) {
    if (arch.callee_saved & Bit(number)) registers_.push_back({number, arch.word_size});
  }
  int number = kFirstVector;
  for (const VectorRegister& vector : arch.vectors)
    registers_.push_back({number++, vector.size, vector.field_shift});
  registers_.push_back({arch.sp, arch.word_size});
  items_.fill(-1);
  int item = kFirstRegisterItem;
  for (const Register& reg : registers_) items_[reg.number] = item++;
  in_place_ = (Bit(arch.register_save_area == 0 ? item - 1 : item) - 1) & kRegisterItems;
}

const KeptRegisters& KeptRegisters::Of(const Architecture& arch) {
  // Never freed: a guest's other threads run on while it exits.
  static const auto& all = *[] {
    auto* made = new std::vector<KeptRegisters>();
    for (const Architecture* one : Architectures()) made->push_back(KeptRegisters(*one));
    return made;
  }();
  return *std::ranges::find(all, &arch, &KeptRegisters::arch_);
}

}  // namespace truestack::audit
