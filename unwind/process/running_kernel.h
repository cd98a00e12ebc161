// What the kernel of this machine can supply, for a recording that is shown to come from it.
#pragma once

#include <memory>

#include "unwind/elf/elf_file.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// Empty if it has none.
std::string RunningKernelBuildId();
bool IsRunningKernel(std::string_view recorded_build_id);

// Whether a recording has this machine's name and its kernel's release. That is no proof.
bool NamesThisSystem(const perf::Header& header);

// The vDSO that this process has. Null if there is none.
std::unique_ptr<ElfFile> OwnVdso();

// The vDSO that the kernel gives to programs of a 32-bit architecture. Null if it runs none.
std::unique_ptr<ElfFile> CompatVdso(const Architecture& arch);

}  // namespace truestack
