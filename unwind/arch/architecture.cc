#include "unwind/arch/architecture.h"

#include <algorithm>
#include <cstdlib>

namespace truestack {

std::vector<Description*> AllDescriptions();

namespace {

template <typename Predicate>
const Architecture* FindArchitecture(Predicate matches) {
  for (const Architecture* arch : Architectures()) {
    if (matches(*arch)) return arch;
  }
  return nullptr;
}

}  // namespace

const Register* Architecture::FindRegister(std::string_view register_name) const {
  for (const Register& reg : registers) {
    if (reg.name == register_name) return &reg;
  }
  return nullptr;
}

const Register& Architecture::DwarfRegister(int dwarf) const {
  for (const Register& reg : registers) {
    if (reg.dwarf == dwarf) return reg;
  }
  std::abort();
}

uint64_t Architecture::FullPerfMask() const {
  uint64_t mask = 0;
  for (const Register& reg : registers) mask |= Bit(reg.perf);
  return mask;
}

std::span<const Architecture* const> Architectures() {
  static const auto& all = *[] {
    auto* described = new std::vector<const Architecture*>;
    for (Description* describe : AllDescriptions()) described->push_back(&describe());
    return described;
  }();
  return all;
}

size_t IndexOf(const Architecture& arch) {
  return std::ranges::find(Architectures(), &arch) - Architectures().begin();
}

const Architecture* ArchitectureNamed(std::string_view name) {
  return FindArchitecture([&](const Architecture& arch) { return arch.name == name; });
}

const Architecture* ArchitectureOfUname(std::string_view machine) {
  return FindArchitecture([&](const Architecture& arch) {
    return std::any_of(arch.uname_prefixes.begin(), arch.uname_prefixes.end(),
                       [&](std::string_view prefix) { return machine.starts_with(prefix); });
  });
}

const Architecture* ArchitectureOfElf(int machine, int word_size, std::endian byte_order) {
  return FindArchitecture([&](const Architecture& arch) {
    return arch.elf_machine == machine && arch.word_size == word_size &&
           arch.byte_order == byte_order;
  });
}

std::string ArchitectureNames() {
  std::string names;
  for (const Architecture* arch : Architectures()) {
    names.append(names.empty() ? "" : ", ").append(arch->name);
  }
  return names;
}

}  // namespace truestack
