// How large the compressed parts of an ELF file say they are, which is known before they cost
// anything. No decompressor is given more room than its part has asked for.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "unwind/io/byte_reader.h"

struct Elf;

namespace truestack {

// From the index at the end of an xz stream. 0 if that is damaged.
uint64_t ExpandedSizeOfXz(Bytes stream);

// Fails if the compressed sections and the MiniDebugInfo together take more than `limit` bytes.
absl::Status CheckExpandedSize(const std::string& path, Elf* elf, uint64_t limit);

}  // namespace truestack
