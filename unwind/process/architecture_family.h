// Which architectures' programs can share a kernel.
#pragma once

#include "unwind/arch/architecture.h"

namespace truestack {

// The member of `arch`'s family with that word size, or `arch` itself if there is none.
inline const Architecture* WithWordSize(const Architecture* arch, int word_size) {
  if (arch == nullptr || arch->word_size == word_size) return arch;
  for (const Architecture* other : Architectures()) {
    if (other->name == arch->compat || other->compat == arch->name) return other;
  }
  return arch;
}

}  // namespace truestack
