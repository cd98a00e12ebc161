// Names the function that a frame is in, as its source does. The adapter over libiberty.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "unwind/process/module.h"

namespace truestack {

struct FrameName {
  std::string_view symbol;
  uint64_t offset;  // Of the instruction, from the function's start.
};

std::optional<FrameName> NameAt(const Module* module, uint64_t file_offset);

// For C++ and Rust. Leaves out parameters and Rust's hashes, as perf does. Any other symbol comes
// back as it is.
std::string Demangle(std::string_view symbol);

}  // namespace truestack
