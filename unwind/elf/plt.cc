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

struct StubCandidate {
  SlotJump jump;
  uint64_t address;
  Section section;
};

std::vector<StubCandidate> FindSlotJumps(const ElfFile& file, const Architecture& arch,
                                         std::optional<uint64_t> got) {
  const size_t step = arch.longest_stub_among_code != 0 ? arch.instruction_alignment : 1;
  std::vector<StubCandidate> found;
  for (const Section& section : SectionsOfPltStubs(file)) {
    const ByteReader code(section.bytes, file.byte_order());
    for (size_t offset = 0; offset < section.bytes.size(); offset += step) {
      const uint64_t address = section.address + offset;
      if (const std::optional<SlotJump> jump = arch.match_plt_stub(code.At(offset), address, got))
        found.push_back({*jump, address, section});
    }
  }
  return found;
}

// A large library has hundreds of thousands of relocations, so only those of jumps are kept.
std::vector<PltStub> FindStubs(const ElfFile& file, const Architecture& arch,
                               std::optional<uint64_t> got) {
  const std::vector<StubCandidate> candidates = FindSlotJumps(file, arch, got);
  if (candidates.empty()) return {};
  absl::flat_hash_map<uint64_t, std::optional<ImportSlot>> slots;
  for (const StubCandidate& candidate : candidates) slots.try_emplace(candidate.jump.slot);
  file.ForEachImportSlot([&](const ImportSlot& slot) {
    const auto wanted = slots.find(slot.address);
    if (wanted != slots.end() && !wanted->second) wanted->second = slot;
  });

  const bool among_code = arch.longest_stub_among_code != 0;
  std::vector<PltStub> stubs;
  for (const auto& [jump, address, section] : candidates) {
    const std::optional<ImportSlot>& slot = slots[jump.slot];
    const bool follows_stub = !stubs.empty() && section.Contains(stubs.back().start);
    if (!slot || (among_code && follows_stub && address < stubs.back().end)) continue;
    if (follows_stub) stubs.back().end = std::min(stubs.back().end, jump.stub);
    stubs.push_back(
        {jump.stub, among_code ? jump.end : section.address + section.bytes.size(), *slot});
  }
  return stubs;
}

}  // namespace

std::vector<Section> SectionsOfPltStubs(const ElfFile& file) {
  static constexpr std::array kCodeSections = {".init", ".text", ".fini"};
  const Architecture* arch = ArchitectureOfMachine(file.machine());
  const bool among_code = arch != nullptr && arch->longest_stub_among_code != 0;
  using Names = std::span<const char* const>;
  std::vector<Section> sections;
  for (const char* name : among_code ? Names(kCodeSections) : Names(kPltSections))
    sections.push_back(file.FindSection(name));
  return sections;
}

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
