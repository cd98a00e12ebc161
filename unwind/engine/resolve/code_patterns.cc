#include "unwind/engine/resolve/code_patterns.h"

#include <algorithm>

#include "unwind/elf/plt.h"
#include "unwind/engine/code/state_rule.h"

namespace truestack {
namespace {

bool FollowsAny(std::span<const CodePatterns::Before> patterns, const ElfFile& file,
                uint64_t address) {
  return std::ranges::any_of(patterns, [&](const CodePatterns::Before& pattern) {
    return AsText(file.BytesAt(address - pattern.distance)).starts_with(pattern.code);
  });
}

}  // namespace

bool MayFollowCall(const ElfFile& file, uint64_t address) {
  const auto& calls = file.arch()->patterns.calls;
  return calls.empty() || FollowsAny(calls, file, address);
}

bool MayFollowClone(const ElfFile& file, uint64_t address) {
  return FollowsAny(file.arch()->patterns.clones, file, address);
}

uint64_t EndOfLoaderEntry(const ElfFile& file) {
  constexpr size_t kMaxSize = 256;
  const CodePatterns& patterns = file.arch()->patterns;
  if (patterns.loader_entry.empty()) return 0;
  const std::string_view code = AsText(file.BytesAt(file.entry())).substr(0, kMaxSize);
  const size_t exit = code.find(patterns.loader_exit);
  if (!code.starts_with(patterns.loader_entry) || exit == std::string_view::npos) return 0;
  return file.entry() + exit + patterns.loader_exit.size();
}

Rule PltRuleAt(const ElfFile& file, uint64_t address) {
  const Architecture& arch = *file.arch();
  const auto holds = [&](const char* name) { return file.FindSection(name).Contains(address); };
  return arch.has_lr() && arch.lazy_binding.size == 0 && std::ranges::any_of(kPltSections, holds)
             ? RuleAtEntry(arch)
             : Rule::Stopping(Stop::kNoRule);
}

}  // namespace truestack
