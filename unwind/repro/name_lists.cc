#include "unwind/repro/name_lists.h"

#include <fmt/format.h>

namespace truestack {
namespace {

struct Function {
  std::string name;
  uint64_t end = 0;  // Just past its last frame: no more of it is known.
};

using Functions = std::map<uint64_t, Function>;  // By start.

// kallsyms has no sizes, so a data symbol ends each function.
std::string KallsymsText(const Functions& functions) {
  std::string text;
  for (const auto& [start, function] : functions) {
    text += fmt::format("{:016x} T {}\n", start, function.name);
    if (!functions.contains(function.end)) text += fmt::format("{:016x} r .end\n", function.end);
  }
  return text;
}

std::string JitMapText(const Functions& functions) {
  std::string text;
  for (const auto& [start, function] : functions)
    text += fmt::format("{:x} {:x} {}\n", start, function.end - start, function.name);
  return text;
}

}  // namespace

void AddNameLists(const NamedSample& sample, Archive& archive) {
  Functions kernel;
  std::map<std::string, Functions> generated;
  for (size_t index = 0; index < sample.names.size(); ++index) {
    const Symbolized& name = sample.names[index];
    const CodeLocation location = sample.unwound.LocationOf(sample.unwound.stack.frames[index]);
    const bool in_kernel = location.kind == CodeLocation::kKernel;
    if (name.symbol.empty() || (!in_kernel && location.kind != CodeLocation::kGenerated)) continue;
    Function& function =
        (in_kernel ? kernel : generated[name.module])[location.position - name.offset];
    function = {name.symbol, std::max(function.end, location.position + 1)};
  }
  for (const auto& [path, functions] : generated)
    archive[SymfsEntryOf(path)] = {{0, JitMapText(functions)}};
  if (kernel.empty()) return;
  // perf refuses a list without the symbol that the recording locates the kernel by.
  if (const KernelAnchor& anchor = sample.tasks.kernel_anchor();
      anchor.address != 0 && !anchor.symbol.empty()) {
    kernel.try_emplace(anchor.address, Function{anchor.symbol, anchor.address + 1});
  }
  archive[SymfsEntryOf("/proc/kallsyms")] = {{0, KallsymsText(kernel)}};
}

}  // namespace truestack
