// Which architectures' programs can share a kernel.
#pragma once

#include "unwind/arch/architecture.h"

namespace truestack {

// The member of `arch`'s family with that word size, or `arch` itself if there is none.
inline const Architecture* WithWordSize(const Architecture* arch, int word_size) {
  if (arch == &I686() || arch == &X86_64()) return word_size == 4 ? &I686() : &X86_64();
  if (arch == &Armv7() || arch == &Aarch64()) return word_size == 4 ? &Armv7() : &Aarch64();
  return arch;
}

}  // namespace truestack
