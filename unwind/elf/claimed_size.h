// How much an ELF file's headers ask a reader to go through. That can be far more than the file
// stores, since sections may overlap, or lie in the holes of a sparse file.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"

struct Elf;

namespace truestack {

// The size of an open file without its holes.
uint64_t StoredSize(int fd);

// Fails if there are too many sections or segments. It comes before libelf, which makes room for
// them all at once. `read` returns up to `size` bytes of the file.
absl::Status CheckHeaderCounts(
    const std::string& path, const std::function<std::string(uint64_t offset, size_t size)>& read);

// Fails if the sections and notes that may be read take more than `limit` bytes together.
absl::Status CheckClaimedSize(const std::string& path, Elf* elf, uint64_t file_size,
                              uint64_t limit);

}  // namespace truestack
