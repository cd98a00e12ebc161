// Lets a command that reads a recording read a reproducer.
#pragma once

#include <memory>
#include <string>

#include "unwind/io/temporary_directory.h"
#include "unwind/repro/archive.h"
#include "unwind/symbols/kernel_symbols.h"

namespace truestack {

// Whether `path` is a regular file that starts as one, even if it is cut short.
bool IsReproducer(const std::string& path);
absl::StatusOr<Archive> ReadReproducer(const std::string& path);

// Writes the files to a temporary directory, and points `input` and `search` at that alone.
absl::StatusOr<std::unique_ptr<TemporaryDirectory>> Unpack(const Archive& archive,
                                                           std::string& input, FileSearch& search);

// Does so if `input` is a reproducer, and otherwise returns null. `kernel` may be null.
absl::StatusOr<std::unique_ptr<TemporaryDirectory>> UnpackIfReproducer(std::string& input,
                                                                       FileSearch& search,
                                                                       KernelFiles* kernel,
                                                                       const Warn& warn);

bool HoldsTruth(const TemporaryDirectory& unpacked);
// Whether the recording is that of a reproducer, unpacked or exported, whose data was blanked.
bool IsBlanked(const std::string& recording);

// Writes perf.data and symfs/ into a new or empty directory, all at once.
absl::Status Export(const Archive& archive, const std::string& directory);

}  // namespace truestack
