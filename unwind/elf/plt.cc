#include "unwind/elf/plt.h"

#include <elf.h>

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_map.h"

namespace truestack {
namespace {

// By the machine alone, since a variant such as x32 has the same stubs.
const Architecture* ArchitectureOfMachine(int machine) {
  for (const Architecture* arch : Architectures()) {
    if (arch->elf_machine == machine) return arch;
  }
  return nullptr;
}

std::vector<PltStub> FindStubs(const ElfFile& file, const Architecture& arch,
                               std::optional<uint64_t> got) {
  std::vector<PltStub> stubs;
  absl::flat_hash_map<uint64_t, ImportSlot> slots;
  for (const ImportSlot& slot : file.ImportSlots()) slots.emplace(slot.address, slot);

  static constexpr std::array kCodeSections = {".init", ".text", ".fini"};
  const bool among_code = arch.longest_stub_among_code != 0;
  using Names = std::span<const char* const>;
  const size_t step = among_code ? arch.instruction_alignment : 1;
  for (const char* name : among_code ? Names(kCodeSections) : Names(kPltSections)) {
    const Section section = file.FindSection(name);
    const ByteReader code(section.bytes, file.byte_order());
    for (size_t offset = 0; offset < section.bytes.size(); offset += step) {
      const std::optional<SlotJump> jump =
          arch.match_plt_stub(code.At(offset), section.address + offset, got);
      const auto slot = jump ? slots.find(jump->slot) : slots.end();
      if (slot == slots.end()) continue;
      if (among_code) offset = jump->end - section.address - step;
      if (!stubs.empty() && section.Contains(stubs.back().start))
        stubs.back().end = std::min(stubs.back().end, jump->stub);
      const uint64_t end = among_code ? jump->end : section.address + section.bytes.size();
      stubs.push_back({jump->stub, end, slot->second});
    }
  }
  return stubs;
}

}  // namespace

std::vector<PltStub> FindPltStubs(const ElfFile& file) {
  const Architecture* arch = ArchitectureOfMachine(file.machine());
  if (arch == nullptr || arch->match_plt_stub == nullptr) return {};
  if (arch->longest_stub_among_code != 0)
    return FindStubs(file, *arch, file.FindSection(".got").address);
  if (file.machine() != EM_386) return FindStubs(file, *arch, std::nullopt);
  // mold points ebx at .got, and other linkers at .got.plt if there is one.
  std::vector<PltStub> usual = FindStubs(file, *arch, file.FindSection(".got.plt").address);
  std::vector<PltStub> other = FindStubs(file, *arch, file.FindSection(".got").address);
  return other.size() > usual.size() ? other : usual;
}

uint64_t ResolverOf(const ImportSlot& slot, const ElfFile& file) {
  if (slot.addend) return *slot.addend;
  return ByteReader(file.BytesAt(slot.address), file.byte_order()).Word(file.word_size());
}

}  // namespace truestack
