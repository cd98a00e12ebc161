// Finds that a file is not the recorded one, where the recording has no build ID or digest for it:
// by its inode, its time, and the part of it that was mapped.
#pragma once

#include <optional>
#include <string>

#include "unwind/perf_data/records.h"
#include "unwind/process/module.h"

namespace truestack {

// The evidence, in words. With none, the file may still differ.
std::optional<std::string> SignOfChange(const perf::Header& header, const Module& module,
                                        const ElfFile& file, bool is_copy);

}  // namespace truestack
