// Maps the sampled process's files where it had them, and adds them to the loader's answers.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

// Comes first, once the unwinder is loaded.
void ReleaseFreeRange(void);

// Maps what is not writable. The rest has changed since it was loaded, and comes page by page.
// Returns 0, or an address that was taken. A file that cannot be read is left out.
uintptr_t MapFile(const char* path, uintptr_t bias);

// For one that is in memory already.
void AddFile(struct dl_phdr_info info);

// Fails if anything is there already.
bool MapAt(uintptr_t address, size_t size, int protection, int fd, uint64_t offset);

// Whether the address is in the runner or in a library that it has loaded.
bool IsRunnersCode(uintptr_t address);

// A static program has no index of its .eh_frame, and gives the table to libgcc as it starts.
void RegisterTable(uintptr_t table);
