#include "unwind/elf/plt.h"

#include <elf.h>

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace truestack {
namespace {

// By the machine alone, since a variant such as x32 has the same stubs.
PltMatcher* MatcherOf(int machine) {
  for (const Architecture* arch : Architectures()) {
    if (arch->elf_machine == machine) return arch->match_plt_stub;
  }
  return nullptr;
}

std::vector<PltStub> FindStubs(const ElfFile& file, std::optional<uint64_t> got) {
  PltMatcher* const match = MatcherOf(file.machine());
  if (match == nullptr) return {};
  std::vector<PltStub> stubs;
  absl::flat_hash_map<uint64_t, ImportSlot> slots;
  for (const ImportSlot& slot : file.ImportSlots()) slots.emplace(slot.address, slot);

  for (const char* name : kPltSections) {
    const Section section = file.FindSection(name);
    const ByteReader code(section.bytes, file.byte_order());
    for (size_t offset = 0; offset < section.bytes.size(); ++offset) {
      const std::optional<SlotJump> jump = match(code.At(offset), section.address + offset, got);
      const auto slot = jump ? slots.find(jump->slot) : slots.end();
      if (slot == slots.end()) continue;
      if (!stubs.empty() && section.Contains(stubs.back().start))
        stubs.back().end = std::min(stubs.back().end, jump->stub);
      stubs.push_back({jump->stub, section.address + section.bytes.size(), slot->second});
    }
  }
  return stubs;
}

}  // namespace

std::vector<PltStub> FindPltStubs(const ElfFile& file) {
  if (file.machine() != EM_386) return FindStubs(file, std::nullopt);
  // mold points ebx at .got, and other linkers at .got.plt if there is one.
  std::vector<PltStub> usual = FindStubs(file, file.FindSection(".got.plt").address);
  std::vector<PltStub> other = FindStubs(file, file.FindSection(".got").address);
  return other.size() > usual.size() ? other : usual;
}

uint64_t ResolverOf(const ImportSlot& slot, const ElfFile& file) {
  if (slot.addend) return *slot.addend;
  return ByteReader(file.BytesAt(slot.address), file.byte_order()).Word(file.word_size());
}

}  // namespace truestack
