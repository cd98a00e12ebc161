// The kallsyms and perf-PID.map files that name a sample's frames in the kernel and in generated
// code.
#pragma once

#include "unwind/repro/archive.h"
#include "unwind/repro/named_sample.h"

namespace truestack {

void AddNameLists(const NamedSample& sample, Archive& archive);

}  // namespace truestack
