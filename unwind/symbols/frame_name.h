// The function that a frame is in.
#pragma once

#include <optional>
#include <string_view>

#include "unwind/process/module.h"

namespace truestack {

struct FrameName {
  std::string_view symbol;
  uint64_t offset;  // Of the instruction, from the function's start.
};

std::optional<FrameName> NameAt(const Module* module, uint64_t file_offset);

}  // namespace truestack
