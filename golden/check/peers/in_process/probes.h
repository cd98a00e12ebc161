// An unwinder may ask the kernel whether it can read an address before it does. A page that the
// runner has yet to fetch must not look unmapped then. probes.c stands in for the C library's
// functions that are used so.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The runner's. Returns whether the sampled process has the page, which is then mapped.
bool FetchPage(uintptr_t address);
