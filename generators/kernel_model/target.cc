#include "generators/kernel_model/target.h"

#include <algorithm>
#include <cstdlib>

namespace truestack {

std::vector<TargetMaker*> AllTargetMakers();

SyscallNumbers GenericSyscalls() {
  using enum Syscall;
  return {{kMmap, {222}},
          {kMunmap, {215}},
          {kMprotect, {226}},
          {kMremap, {216}},
          {kChangeMappings, {196, 197}},
          {kSigaction, {134}},
          {kSigprocmask, {135}},
          {kSigreturn, {139}},
          {kExit, {93, 94}},
          {kExec, {221}},
          {kExecAt, {281}},
          {kPrctl, {167}},
          {kGetrandom, {278}},
          {kSysinfo, {179}},
          {kFstat, {80}},
          {kFstatat, {79}},
          {kStatx, {291}},
          {kClone, {220}},
          {kKill, {129, 130, 138}},
          {kTgkill, {131, 240}}};
}

Syscall Target::SyscallOf(int64_t number) const {
  for (const auto& [syscall, numbers] : syscalls) {
    if (std::find(numbers.begin(), numbers.end(), number) != numbers.end()) return syscall;
  }
  return Syscall::kOther;
}

const Target& TargetOf(const Architecture& arch) {
  static const auto& targets = *[] {
    auto* all = new std::vector<Target>;
    for (TargetMaker* make : AllTargetMakers()) {
      const Architecture* described = Architectures()[all->size()];
      all->emplace_back(make()).arch = described;
    }
    return all;
  }();
  for (const Target& target : targets) {
    if (target.arch == &arch) return target;
  }
  std::abort();
}

bool MatchesAny(std::span<const CodePattern> patterns, Bytes code, std::endian byte_order) {
  std::array<uint8_t, 4> padded = {};
  std::copy_n(code.begin(), std::min(code.size(), padded.size()), padded.begin());
  const uint32_t word = ByteReader(padded, byte_order).U32();
  return std::ranges::any_of(
      patterns, [&](CodePattern pattern) { return (word & pattern.mask) == pattern.value; });
}

}  // namespace truestack
