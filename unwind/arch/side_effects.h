// What an instruction does beyond what its decoder tells: to memory, and to the registers in
// Architecture::vectors. An audit of tables needs this, and no walk does.
#pragma once

#include <array>

#include "unwind/arch/decoder.h"

namespace truestack {

struct SideEffects {
  // Whole vector registers, which are next to each other in memory.
  struct Transfer {
    bool is_load = false;
    int count = 0;
    std::array<int16_t, 16>
        vectors{};           // By their places in the list. -1 for one that is not in it.
    int size = 0;            // Of each.
    int base = kNoRegister;  // The address is from before the instruction.
    int index = kNoRegister;
    int64_t offset = 0;

    void Add(int vector) { vectors[count++] = static_cast<int16_t>(vector); }
  };

  static SideEffects Known(bool may_store = false) { return {true, may_store}; }
  // Of a move, which may just as well bring back a value that was saved in another register.
  static SideEffects MayOverwrite(int vector, int other = -1) {
    SideEffects effects = {.may_store = false};
    effects.Overwrite(vector);
    effects.Overwrite(other);
    return effects;
  }
  void Overwrite(int vector) { overwritten |= vector < 0 ? 0 : Bit(vector); }

  // If false, it may write any memory, and any register whatever the decoder says.
  bool is_known = false;
  bool may_store = true;
  uint64_t overwritten = 0;  // By their places in the list, and apart from `transfer`.
  Transfer transfer;
};

// A folder's side_effects.cc defines one of these. Without it, none are known.
using SideEffectReader = SideEffects(const Architecture& arch, CodeAddress at, Bytes code);

SideEffectReader* SideEffectReaderOf(const Architecture& arch);

}  // namespace truestack
