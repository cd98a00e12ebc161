// Refuses an ELF file that would cost far more to read than it does to store. Its sections may
// overlap, lie in the holes of a sparse file, or be compressed. All of that shows in its headers,
// before it has cost anything.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "unwind/io/byte_reader.h"

struct Elf;

namespace truestack {

// The size of an open file without its holes.
uint64_t StoredSize(int fd);

// Fails if there are too many sections or segments. It comes before libelf, which makes room for
// them all at once. `read` returns up to `size` bytes of the file.
absl::Status CheckHeaderCounts(
    const std::string& path, const std::function<std::string(uint64_t offset, size_t size)>& read);

// Fails if what may be read of a file of `size` bytes is out of proportion to the `stored` ones.
absl::Status CheckProportion(const std::string& path, Elf* elf, uint64_t size, uint64_t stored);

// From the index at the end of an xz stream. 0 if that is damaged. A decompressor is given no more
// room than this.
uint64_t ExpandedSizeOfXz(Bytes stream);

}  // namespace truestack
