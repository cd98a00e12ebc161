// What a table's rule says about the frame pointer and LR.
#pragma once

#include "unwind/arch/architecture.h"
#include "unwind/engine/rule.h"

namespace truestack {

// A table says that the frame pointer is saved, but not whether it has been set since, unless the
// CFA is based on it. The frame pointer is then unknown.
FrameLinks LinksOfRule(const Architecture& arch, const Rule& rule);

}  // namespace truestack
