// On some architectures the kernel's vDSO has a table for its signal trampoline. QEMU 7.2 has no
// vDSO, so the runner describes its own signal frame in that table's place.
#pragma once

#include <stdint.h>

// `fields` is the list of a sample's context words. `words` is where the frame always has them.
void DescribeTrampoline(uintptr_t trampoline, const uint64_t* fields, const uintptr_t* words);
