// Compiles the frame sizes in Go's .gopclntab. With Go's one frame layout, they are a whole table:
//
//            x86                        with a link register
//   CFA ---> | arguments      |         | arguments      |
//            | return address |         | locals         |
//            | locals         |         | return address |  stored as the frame is made
//   SP ----> +----------------+         +----------------+
#pragma once

#include <memory>

#include "unwind/elf/go_functions.h"
#include "unwind/engine/tables/unwind_table.h"

namespace truestack {

std::unique_ptr<UnwindTable> MakeGoTable(const Architecture& arch, const GoFunctions& functions);

// Where a function that Go has compiled keeps its caller's frame pointer once its prologue is over.
std::optional<Location> GoSavedFramePointer(const Architecture& arch, const Rule& rule);

}  // namespace truestack
