// Finds the stubs of a procedure linkage table, and the import that each one leads to.
#pragma once

#include <array>
#include <vector>

#include "unwind/elf/elf_file.h"

namespace truestack {

inline constexpr std::array kPltSections = {".plt", ".plt.sec", ".plt.got", ".iplt", ".glink"};

struct PltStub {
  uint64_t start;
  uint64_t end;
  ImportSlot slot;
};

// Linkers differ in the order and size of their stubs, so each is known by the slot that its code
// jumps through.
std::vector<PltStub> FindPltStubs(const ElfFile& file);
// What holds them all. That is far quicker to find.
std::vector<Section> SectionsOfPltStubs(const ElfFile& file);

// For a slot with no name: the resolver of its indirect function, after which its stub is named.
uint64_t ResolverOf(const ImportSlot& slot, const ElfFile& file);

}  // namespace truestack
