// GCC and clang first compare the index with the last case, and leave by `ja`. They may then widen
// or copy it, and go on in one of these ways:
//
//   not position-independent   x86_64                           i686
//   jmp *TABLE(,%index,WORD)   lea TABLE(%rip), %base           mov TABLE@GOTOFF(%got,%index,4),
//   %to
//                              movslq (%base,%index,4), %to     add %got, %to
//                              add %base, %to                   jmp *%to
//                              jmp *%to
#include "unwind/arch/x86/jump_tables.h"

namespace truestack::x86 {
namespace {

constexpr uint32_t kMostCases = 1024;
// From the comparison to the instruction that reads the table.
constexpr uint64_t kLongestBoundsCheck = 32;

// An instruction's opcode and ModRM byte, with registers as the processor numbers them.
struct Head {
  Head(ByteReader& in, int word_size) {
    opcode = in.U8();
    if (opcode == 0x3e) opcode = in.U8();  // notrack
    if (word_size == 8 && opcode >> 4 == 4) rex = std::exchange(opcode, in.U8());
    if (opcode == 0x0f) opcode = 0x0f00 | in.U8();
    const uint8_t modrm = opcode == 0x3c || opcode == 0x3d ? 0xf8 : in.U8();  // cmp with al or eax
    mod = modrm >> 6;
    reg = (modrm >> 3 & 7) | (rex & 4) << 1;
    rm = (modrm & 7) | (rex & 1) << 3;
  }

  int rex = 0;
  int opcode;
  int mod;
  int reg;
  int rm;
};

struct TableRead {
  enum Origin : uint8_t { kZero, kTable, kGot };  // What the entries count from.

  uint64_t at;  // The instruction that reads an entry.
  Origin origin;
  int index;
  int base = kNoRegister;        // The register that holds the origin.
  std::optional<int64_t> table;  // Its address, or its distance from the GOT.
};

// Reads the operand that follows `head`, if it picks one of entries of `size` bytes.
std::optional<TableRead> ReadIndexed(const Head& head, ByteReader& in, int size) {
  const int sib = in.U8();
  if (head.mod == 3 || (head.rm & 7) != 4 || 1 << (sib >> 6) != size) return std::nullopt;
  const bool has_base = head.mod != 0 || (sib & 7) != 5;
  const int64_t displacement = head.mod == 1                ? static_cast<int8_t>(in.U8())
                               : head.mod == 2 || !has_base ? in.S32()
                                                            : 0;
  return TableRead{.index = (sib >> 3 & 7) | (head.rex & 2) << 2,
                   .base = has_base ? (sib & 7) | (head.rm & 8) : kNoRegister,
                   .table = displacement};
}

// Whether the code from `at` up to the jump sets its register to an entry plus the origin.
std::optional<TableRead> ReadRelative(const Code& code, uint64_t at, uint64_t jump, int target) {
  const int word_size = code.arch().word_size;
  ByteReader in(code.BytesAt(at));
  const Head load(in, word_size);
  std::optional<TableRead> read = ReadIndexed(load, in, 4);
  if (!read || read->base == kNoRegister || load.reg != target) return std::nullopt;
  if (load.opcode == (word_size == 8 ? 0x63 : 0x8b)) {
    const Head add(in, word_size);
    if (add.opcode != 0x01 || add.mod != 3 || add.rm != target || add.reg != read->base)
      return std::nullopt;
  } else if (load.opcode != 0x03 || word_size == 8 || read->base != target) {
    return std::nullopt;  // Nor does it add the entry to the origin's own register.
  }
  if (at + in.position() != jump || (word_size == 8 && read->table != 0)) return std::nullopt;
  read->at = at;
  read->origin = word_size == 8 ? TableRead::kTable : TableRead::kGot;
  if (word_size == 8) read->table.reset();
  return read;
}

std::optional<TableRead> FindTableRead(const Code& code, uint64_t address) {
  const int word_size = code.arch().word_size;
  ByteReader in(code.BytesAt(address));
  const Head jump(in, word_size);
  if (jump.opcode != 0xff) return std::nullopt;
  if (jump.mod != 3) {
    const std::optional<TableRead> read = ReadIndexed(jump, in, word_size);
    if (!read || read->base != kNoRegister) return std::nullopt;
    return TableRead{address, TableRead::kZero, read->index, kNoRegister,
                     static_cast<int64_t>(*read->table & code.arch().word_mask())};
  }
  for (const uint64_t back : {7, 8, 9}) {
    if (std::optional<TableRead> read = ReadRelative(code, address - back, address, jump.rm))
      return read;
  }
  return std::nullopt;
}

// The last index, if a bounds check starts at `start` and runs straight on to the read. It may name
// the table on the way.
std::optional<uint32_t> FollowBoundsCheck(const Code& code, uint64_t start, TableRead& read) {
  const int word_size = code.arch().word_size;
  ByteReader in(code.BytesAt(start));
  const Head compare(in, word_size);
  const bool is_short = compare.opcode == 0x83 || compare.opcode == 0x80 || compare.opcode == 0x3c;
  if ((!is_short && compare.opcode != 0x81 && compare.opcode != 0x3d) || compare.mod != 3 ||
      compare.reg != 7)
    return std::nullopt;
  const uint32_t last = is_short ? in.U8() : in.U32();
  if (compare.opcode == 0x83 && last > INT8_MAX) return std::nullopt;
  const uint16_t branch = in.U16();
  if (branch == 0x870f) in.U32();
  if (branch != 0x870f && (branch & 0xff) != 0x77) return std::nullopt;

  uint64_t bounded = Bit(compare.rm);
  while (in.ok() && start + in.position() < read.at) {
    const uint64_t address = start + in.position();
    const Head next(in, word_size);
    const bool sets_base = next.reg == read.base && next.reg != read.index;
    if (read.origin == TableRead::kTable && sets_base && next.opcode == 0x8d && next.mod == 0 &&
        (next.rm & 7) == 5) {
      const int32_t distance = in.S32();
      read.table = start + in.position() + distance;
      continue;
    }
    if (read.origin == TableRead::kGot && sets_base && next.opcode == 0x8b) {
      const std::optional<DecodedInstruction> reload = code.Decode({address});
      if (!reload) return std::nullopt;
      bounded &= ~Bit(read.base);
      in = in.At(address - start + reload->size);
      continue;
    }
    const auto [to, from] =
        next.opcode == 0x89 ? std::pair(next.rm, next.reg) : std::pair(next.reg, next.rm);
    if ((next.opcode != 0x89 && next.opcode != 0x0fb6) || next.mod != 3 ||
        (to == read.base && read.origin == TableRead::kTable))
      return std::nullopt;
    bounded = (bounded & Bit(from)) != 0 ? bounded | Bit(to) : bounded & ~Bit(to);
  }
  const bool is_bounded = start + in.position() == read.at && (bounded & Bit(read.index));
  return is_bounded && read.table && last < kMostCases ? std::optional(last) : std::nullopt;
}

// Empty unless every entry leads into the code.
std::set<uint64_t> ReadCases(const Code& code, const TableRead& read, uint32_t last, uint64_t got) {
  const Architecture& arch = code.arch();
  const uint64_t table = got + *read.table;
  const uint64_t origin = read.origin == TableRead::kTable ? table : got;
  std::set<uint64_t> cases;
  ByteReader entries(code.BytesAt(table));
  for (uint32_t index = 0; index <= last; ++index) {
    const uint64_t target =
        read.origin == TableRead::kZero ? entries.Word(arch.word_size) : origin + entries.S32();
    if (!entries.ok() || code.StartOfText(target) == 0) return {};
    cases.insert(target);
  }
  return cases;
}

// mold counts from .got, and other linkers from .got.plt if there is one.
std::set<uint64_t> ReadCasesFromGot(const Code& code, const TableRead& read, uint32_t last) {
  std::set<uint64_t> found;
  for (const std::string_view name : {".got.plt", ".got"}) {
    const uint64_t got = code.StartOfSection(name);
    std::set<uint64_t> cases = got == 0 ? std::set<uint64_t>() : ReadCases(code, read, last, got);
    if (!cases.empty() && !found.empty()) return {};
    found.merge(cases);
  }
  return found;
}

}  // namespace

std::set<uint64_t> CasesOfSwitch(const Code& code, uint64_t address) {
  const std::optional<TableRead> found = FindTableRead(code, address);
  // From the farthest, since a comparison read without its prefix names another register.
  for (uint64_t back = kLongestBoundsCheck; found && back > 0; --back) {
    TableRead read = *found;
    const std::optional<uint32_t> last = FollowBoundsCheck(code, read.at - back, read);
    if (!last) continue;
    return read.origin == TableRead::kGot ? ReadCasesFromGot(code, read, *last)
                                          : ReadCases(code, read, *last, 0);
  }
  return {};
}

}  // namespace truestack::x86
