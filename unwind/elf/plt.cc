#include "unwind/elf/plt.h"

#include <elf.h>

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace truestack {
namespace {

struct SlotJump {
  uint64_t slot;
  uint64_t stub;  // Where its stub starts.
};

// `in` is at `address`, and spans the whole section. `got` is set only for i686.
using Matcher = std::optional<SlotJump> (*)(ByteReader in, uint64_t address,
                                            std::optional<uint64_t> got);

// jmp *slot(%rip), jmp *slot, or jmp *slot(%ebx) with the GOT's address in ebx.
std::optional<SlotJump> MatchX86(ByteReader in, uint64_t address, std::optional<uint64_t> got) {
  const uint16_t opcode = in.U16();
  uint64_t base = 0;
  if (opcode == 0xa3ff && got) {
    base = *got;
  } else if (opcode != 0x25ff) {
    return std::nullopt;
  } else if (!got) {
    base = address + 6;
  }
  // A stub of 8 bytes opens with its jump. One of 16 may have endbr or a move before it.
  const uint64_t stub = address % 8 == 0 ? address : address & ~uint64_t{15};
  return SlotJump{base + in.S32(), stub};
}

// [bti c]; adrp x16, page; ldr x17, [x16, #offset]
std::optional<SlotJump> MatchAarch64(ByteReader in, uint64_t address, std::optional<uint64_t>) {
  const bool has_bti = in.At(in.position() - 4).U32() == 0xd503245f;
  const uint32_t adrp = in.U32();
  const uint32_t ldr = in.U32();
  if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) return std::nullopt;
  const int64_t pages = static_cast<int32_t>((adrp >> 5) << 13 | (adrp >> 29 & 3) << 11) >> 11;
  return SlotJump{(address & ~uint64_t{0xfff}) + pages * 4096 + (ldr >> 10 & 0xfff) * uint64_t{8},
                  address - (has_bti ? 4 : 0)};
}

// [bx pc, for Thumb callers]; add ip, pc, #a; add ip, ip, #b ...; ldr pc, [ip, #c]!
// or, from mold and lld: ldr ip, 1f; add ip, ip, pc; ldr pc, [ip]; 1: .word offset
std::optional<SlotJump> MatchArm(ByteReader in, uint64_t address, std::optional<uint64_t>) {
  const uint64_t stub = address - (in.At(in.position() - 4).U16() == 0x4778 ? 4 : 0);
  uint32_t word = in.U32();
  if (word == 0xe59fc004) return SlotJump{address + 12 + in.At(in.position() + 8).S32(), stub};
  if (word >> 12 != 0xe28fc) return std::nullopt;
  uint32_t slot = address + 8;
  do {
    slot += std::rotr(word & 0xff, static_cast<int>(word >> 8 & 0xf) * 2);
    word = in.U32();
  } while (word >> 12 == 0xe28cc);
  return SlotJump{slot + (word & 0xfff), stub};
}

// larl %r1, slot
std::optional<SlotJump> MatchS390(ByteReader in, uint64_t address, std::optional<uint64_t>) {
  if (in.U16() != 0xc010) return std::nullopt;
  return SlotJump{address + in.S32() * int64_t{2}, address};
}

Matcher MatcherOf(int machine) {
  switch (machine) {
    case EM_386:
    case EM_X86_64:
      return MatchX86;
    case EM_AARCH64:
      return MatchAarch64;
    case EM_ARM:
      return MatchArm;
    case EM_S390:
      return MatchS390;
    default:
      return nullptr;
  }
}

std::vector<PltStub> FindStubs(const ElfFile& file, std::optional<uint64_t> got) {
  const Matcher match = MatcherOf(file.machine());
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

}  // namespace truestack
