// Decodes 64-bit IBM Z by the opcode tables of the z/Architecture Principles of Operation, appendix
// B. The opcode tells which registers an instruction writes, so Capstone only disassembles here.
//
// A leaf keeps general registers in floating-point ones, so those are followed too.
#include "unwind/arch/decoder.h"

#include <array>

#include "unwind/arch/capstone.h"

namespace truestack {
namespace {

using enum Operation::Kind;
using std::string_view_literals::operator""sv;

constexpr int kLr = 14;
constexpr int kSp = 15;
constexpr int kPc = 32;
constexpr int kAnyCondition = 15;

// `codes` has a byte for each.
bool IsOneOf(int code, std::string_view codes) {
  return codes.find(static_cast<char>(code)) != std::string_view::npos;
}

// DWARF counts f0, f2, f4, f6, f1, f3, f5, f7, and then the upper eight likewise.
int Float(int number) { return 16 + (number & 8) + (number & 1) * 4 + (number & 7) / 2; }

class Encoding {
 public:
  // `bits` holds six bytes, of which the instruction is the first `size`.
  Encoding(uint64_t bits, uint8_t size, uint64_t address)
      : bits_(bits), address_(address), out_({.size = size}) {}

  DecodedInstruction Decode() && {
    const int opcode = Byte(0);
    if (opcode < 0x40) {
      TwoRegisters(opcode);
    } else if (opcode < 0xa0) {
      ShortDisplacement(opcode);
    } else if (opcode < 0xc0) {
      FourBytes(opcode);
    } else {
      SixBytes(opcode);
    }
    return std::move(out_);
  }

 private:
  // Places are counted in hexadecimal digits, from the left.
  int64_t Digits(int first, int count) const {
    return static_cast<int64_t>(bits_ >> (48 - 4 * (first + count)) & (Bit(4 * count) - 1));
  }
  int64_t Signed(int first, int count) const {
    const auto sign = static_cast<int64_t>(Bit(4 * count - 1));
    return (Digits(first, count) ^ sign) - sign;
  }
  int Digit(int place) const { return static_cast<int>(Digits(place, 1)); }
  int Byte(int index) const { return static_cast<int>(Digits(2 * index, 2)); }
  int R1() const { return Digit(2); }
  int R2() const { return Digit(3); }  // Also the index, and R3.
  int64_t Displacement() const { return Digits(5, 3) + (out_.size == 6 ? Signed(8, 2) * 4096 : 0); }

  // The one register of an address. As a base or an index, r0 stands for none.
  std::optional<int> Base(int index) const {
    const int base = Digit(4);
    return (base == 0) != (index == 0) ? std::optional(base + index) : std::nullopt;
  }

  void Clobber(int reg) { out_.clobbered |= Bit(reg); }
  void ClobberPair(int reg) { out_.clobbered |= Bits({reg, reg | 1}); }
  void ClobberRange() {
    for (int count = 0; count <= ((R2() - R1()) & 15); ++count) Clobber((R1() + count) & 15);
  }
  void Copy(int to, int from) {
    if (to != from) out_.Add(kAdd, to, from, 0);
  }
  void Mask(int reg) { reg == kSp ? out_.Add(kAlign, kSp, kSp, 0) : Clobber(reg); }

  void Load(int reg, Operation::Kind kind = kLoad) {
    const std::optional<int> base = Base(R2());
    base ? out_.Add(kind, reg, *base, Displacement()) : Clobber(reg);
  }
  void Store(int reg) {
    if (const std::optional<int> base = Base(R2())) out_.Add(kStore, reg, *base, Displacement());
  }

  // stmg and lmg. Loading the base any sooner than last would spoil the other addresses.
  void MoveMultiple(Operation::Kind kind) {
    const std::optional<int> base = Base(0);
    if (!base) return kind == kLoad ? ClobberRange() : void();
    for (int count = 0; count <= ((R2() - R1()) & 15); ++count)
      out_.Add(kind, (R1() + count) & 15, *base, Displacement() + int64_t{8} * count);
    std::stable_partition(
        out_.operations.begin(), out_.operations.end(),
        [&](const Operation& operation) { return kind == kStore || operation.reg != *base; });
  }

  void Go(int condition, Flow taken) {
    out_.flow = condition == kAnyCondition ? taken : Flow::kBranch;
    if (out_.flow == Flow::kBranch) out_.taken = taken;
  }

  void Jump(int condition, int64_t halfwords) {
    out_.is_padding = condition == 0;
    // Compilers trap by jumping into the jump itself, whose second half is no instruction.
    if (halfwords == 1 && condition == kAnyCondition) out_.flow = Flow::kTrap;
    if (halfwords == 1 || out_.is_padding) return;
    Go(condition, Flow::kJump);
    out_.targets = {{address_ + 2 * halfwords}};
  }
  void Branch() { Jump(/*condition=*/1, Signed(4, 4)); }

  void JumpThrough(int condition, std::optional<int> reg, int64_t offset) {
    out_.is_padding = condition == 0;
    if (out_.is_padding) return;
    Go(condition, reg == kLr && offset == 0 ? Flow::kReturn : Flow::kIndirectJump);
    if (reg) out_.Add(kAdd, kPc, *reg, offset);
  }

  // With another link than r14, `bras` leaps over a literal pool, and `brasl` calls a profiler's
  // hook, which changes nothing else.
  void CallRelative(int64_t halfwords) {
    if (R1() != kLr) Clobber(R1());
    if (R1() != kLr && out_.size == 6) return;
    out_.flow = R1() == kLr ? Flow::kCall : Flow::kJump;
    out_.targets = {{address_ + 2 * halfwords}};
  }

  void CallThrough(bool only_fetches_pc) {
    if (R1() != kLr || only_fetches_pc) return Clobber(R1());
    out_.flow = Flow::kCall;
  }

  void TwoRegisters(int opcode) {
    if (opcode == 0x00) {
      out_.flow = Flow::kTrap;
    } else if (IsOneOf(opcode, "\x05\x0d")) {
      CallThrough(R2() == 0);
    } else if (opcode == 0x07) {
      // With r0, `bcr` at most waits for memory.
      if (R2() != 0 || R1() == 0) JumpThrough(R1(), R2(), 0);
    } else if (opcode == 0x0a) {
      out_.is_syscall = true;
      Clobber(2);
    } else if (IsOneOf(opcode, "\x0e\x0f\x1c\x1d")) {
      ClobberPair(R1());
      if (opcode < 0x10) ClobberPair(R2());
    } else if (opcode == 0x28) {
      Copy(Float(R1()), Float(R2()));
    } else if (!IsOneOf(opcode, "\x01\x04\x15\x19\x29\x39") && !(opcode == 0x12 && R1() == R2())) {
      Clobber(opcode < 0x20 ? R1() : Float(R1()));
    }
  }

  void ShortDisplacement(int opcode) {
    switch (opcode) {  // clang-format off
      case 0x41: return Load(R1(), kAdd);
      case 0x45: case 0x4d: return CallThrough(false);
      case 0x47: return JumpThrough(R1(), Base(R2()), Displacement());
      case 0x60: return Store(Float(R1()));
      case 0x68: return Load(Float(R1()));
      case 0x84: case 0x85: Clobber(R1()); return Branch();
      case 0x98: return ClobberRange();
      default: break;
    }  // clang-format on
    if (opcode >= 0x90 || IsOneOf(opcode, "\x40\x42\x44\x49\x4e\x50\x55\x59\x69\x70\x79")) return;
    if (IsOneOf(opcode, "\x5c\x5d\x8c\x8d\x8e\x8f")) return ClobberPair(R1());
    Clobber(opcode >= 0x60 && opcode < 0x80 && opcode != 0x71 ? Float(R1()) : R1());
  }

  void FourBytes(int opcode) {
    switch (opcode) {  // clang-format off
      case 0xa5: return R2() == 0x7 ? Mask(R1()) : Clobber(R1());
      case 0xa7: return ShortImmediate(Signed(4, 4));
      case 0xa8: case 0xa9: ClobberPair(R1()); return ClobberPair(R2());
      case 0xb2: return Control(Byte(1), Digit(6), Digit(7));
      case 0xb3: return FloatingPoint(Byte(1), Digit(6), Digit(7));
      case 0xb9: return Arithmetic(Byte(1), Digit(6), Digit(7));
      case 0xba: case 0xbf: return Clobber(R1());
      case 0xbb: return ClobberPair(R1());
      default: return;
    }  // clang-format on
  }

  void ShortImmediate(int64_t value) {
    switch (R2()) {  // clang-format off
      case 0x4: return Jump(R1(), value);
      case 0x5: return CallRelative(value);
      case 0x6: case 0x7: Clobber(R1()); return Branch();
      case 0x9: return out_.Add(kConstant, R1(), kNoRegister, value);
      case 0xb: return out_.Add(kAdd, R1(), R1(), value);
      case 0x8: case 0xa: case 0xc: case 0xd: return Clobber(R1());
      default: return;
    }  // clang-format on
  }

  void Control(int code, int first, int second) {
    if (IsOneOf(code, "\x22\x41\x4f\x52\x55\x5d\x5e\xec")) Clobber(first);
    if (IsOneOf(code, "\x55\x5d\x5e")) Clobber(second);  // The string instructions.
    if (IsOneOf(code, "\x57\xa5\xa6\xa7")) ClobberPair(first);
    if (IsOneOf(code, "\x41\x57\xa6\xa7")) ClobberPair(second);
    if (code == 0xb0) Clobber(0);  // stfle
  }

  void FloatingPoint(int code, int first, int second) {
    constexpr auto kToGeneral =
        "\x8c\x98\x99\x9a\x9c\x9d\x9e\xa8\xa9\xaa\xac\xad\xae\xb8\xb9\xba\xc8\xc9\xca"
        "\xe1\xe2\xe3\xe5\xe7\xe9\xea\xeb\xed\xef"sv;
    constexpr auto kComparisons = "\x08\x09\x18\x19\x48\x49\x69\x84\x85\xe0\xe4\xe8\xec\xf4\xfc"sv;
    if (code == 0xc1) return Copy(Float(first), second);  // ldgr
    if (code == 0xcd) return Copy(first, Float(second));  // lgdr
    if (IsOneOf(code, kToGeneral)) return Clobber(first);
    if (!IsOneOf(code, kComparisons)) Clobber(Float(IsMultiplyAdd(code) ? Digit(4) : first));
  }

  static bool IsMultiplyAdd(int code) { return code < 0x40 && (code % 16 >= 0xe || code >= 0x38); }

  void Arithmetic(int code, int first, int second) {
    switch (code) {  // clang-format off
      case 0x02: case 0x04: return Copy(first, second);
      case 0x08: case 0x0a: return out_.Add(kAddRegister, first, first, second);
      case 0x09: case 0x0b: return out_.Add(kSubtractRegister, first, first, second);
      case 0x80: return Mask(first);
      default: break;
    }  // clang-format on
    if (IsOneOf(code, "\x20\x21\x30\x31\x60\x61\x72\x73\xcd\xcf\xdd\xdf")) return;  // Comparisons.
    if (IsOneOf(code, "\x51\x52\x53\x59\x5a\x5b")) return Clobber(Float(first));
    if (IsOneOf(code, "\x0d\x1d\x83\x86\x87\x96\x97\xec")) return ClobberPair(first);
    // Ciphers and translations step through their operands.
    if (IsOneOf(code, "\x1e\x29\x2a\x2b\x2d\x2e\x2f\x3c\x3e\x3f\x90\x91\x92\x93\xb0\xb1\xb2\xb3")) {
      ClobberPair(first);
      return ClobberPair(second);
    }
    Clobber(first);
  }

  void SixBytes(int opcode) {
    switch (opcode) {  // clang-format off
      case 0xc0: case 0xc2: case 0xc4: case 0xcc: return LongImmediate(opcode << 4 | R2());
      case 0xd0: case 0xdd: out_.clobbered = Bits({1, 2}); return;  // Translate and test.
      case 0xe3: return LongDisplacement(Byte(5));
      case 0xe6: case 0xe7: return Vector(opcode << 8 | Byte(5));
      case 0xeb: return ShiftOrMultiple(Byte(5));
      case 0xec: return CompareOrRotate(Byte(5));
      case 0xed: return FloatingPointInMemory(Byte(5));
      default: return;
    }  // clang-format on
  }

  void LongImmediate(int code) {
    const int64_t value = Signed(4, 8);
    switch (code) {  // clang-format off
      case 0xc01: return out_.Add(kConstant, R1(), kNoRegister, value);
      case 0xc04: return Jump(R1(), value);
      case 0xc05: return CallRelative(value);
      case 0xc0b: return Mask(R1());
      case 0xc24: return out_.Add(kAdd, R1(), R1(), -Digits(4, 8));
      case 0xc28: return out_.Add(kAdd, R1(), R1(), value);
      case 0xc2a: return out_.Add(kAdd, R1(), R1(), Digits(4, 8));
      case 0xcc6: Clobber(R1()); return Jump(/*condition=*/1, value);
      // Comparisons and stores.
      case 0xc2c: case 0xc2d: case 0xc2e: case 0xc2f: case 0xccd: case 0xccf:
      case 0xc47: case 0xc4b: case 0xc4f: return;
      default: return Clobber(R1());
    }  // clang-format on
  }

  void LongDisplacement(int code) {
    constexpr auto kStoresAndComparisons =
        "\x20\x21\x25\x26\x2e\x2f\x30\x31\x34\x36\x3e\x3f\x49\x4d\x50\x55\x59\x70\x72\x79\x8e"
        "\xc3\xc7\xcb\xcd\xcf"sv;
    if (code == 0x02 || code == 0x04) return Load(R1());
    if (code == 0x24) return Store(R1());
    if (code == 0x47) return JumpThrough(R1(), std::nullopt, 0);
    if (code == 0x71) return Load(R1(), kAdd);
    if (IsOneOf(code, "\x0d\x1d\x5c\x84\x86\x87\x8f\x96\x97")) return ClobberPair(R1());
    if (!IsOneOf(code, kStoresAndComparisons)) Clobber(R1());
  }

  // The floating-point registers are the left halves of the first sixteen vectors.
  void Vector(int code) {
    if (code == 0xe721 || code == 0xe727 || code == 0xe650 || code == 0xe652) return Clobber(R1());
    const bool only_reads =
        IsOneOf(code, code < 0xe700 ? "\x09\x0a\x0b\x0e\x0f\x3c\x3d\x3f\x5f\x77"
                                    : "\x08\x09\x0a\x0b\x0e\x1a\x1b\x3e\x3f\xca\xcb\xd8\xd9\xdb");
    if (!only_reads && (Digit(9) & 8) == 0) Clobber(Float(R1()));
  }

  void ShiftOrMultiple(int code) {
    constexpr auto kStoresAndComparisons =
        "\x20\x21\x23\x26\x2b\x2c\x2d\x51\x52\x54\x55\x56\x57\x6a\x6e\x7a\x7e\x90\x9a\x9b\xc0"
        "\xe1\xe3\xf3"sv;
    if (code == 0x04 || code == 0x24) return MoveMultiple(code == 0x04 ? kLoad : kStore);
    if (code == 0x96 || code == 0x98) return ClobberRange();
    if (code == 0x8e || code == 0x8f) ClobberPair(R2());
    if (IsOneOf(code, "\x31\x3e\x8e\x8f")) return ClobberPair(R1());
    if (!IsOneOf(code, kStoresAndComparisons)) Clobber(R1());
  }

  void CompareOrRotate(int code) {
    if (code == 0xd9) return out_.Add(kAdd, R1(), R2(), Signed(4, 4));  // aghik
    if (IsOneOf(code, "\xe4\xe5\xf6\xf7\xfc\xfd\xfe\xff"))
      return JumpThrough(/*condition=*/1, Base(0), Digits(5, 3));
    if (IsOneOf(code, "\x44\x45\x64\x65\x76\x77\x7c\x7d\x7e\x7f")) Branch();
    if (code < 0x60 || code >= 0x80) Clobber(R1());
  }

  void FloatingPointInMemory(int code) {
    if (code == 0x65) return Load(Float(R1()));
    if (code == 0x67) return Store(Float(R1()));
    if (IsOneOf(code, "\x08\x09\x10\x11\x12\x18\x19\x50\x51\x54\x55\x58\x59\x66")) return;
    Clobber(Float(IsMultiplyAdd(code) || IsOneOf(code, "\x40\x41\x48\x49") ? Digit(8) : R1()));
  }

  uint64_t bits_;
  uint64_t address_;
  DecodedInstruction out_;
};

class S390xDecoder final : public Decoder {
 public:
  std::optional<DecodedInstruction> Decode(CodeAddress at, Bytes code) override {
    ByteReader in(code, std::endian::big);
    uint64_t bits = in.U16();
    const uint8_t size = bits < 0x4000 ? 2 : bits < 0xc000 ? 4 : 6;
    for (int read = 2; read < 6; read += 2) bits = bits << 16 | (read < size ? in.U16() : 0);
    if (!in.ok() || at.address % 2 != 0) return std::nullopt;
    return Encoding(bits, size, at.address).Decode();
  }

  std::string Disassemble(CodeAddress at, Bytes code) override {
    return Capstone(CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN).Disassemble(at.address, code);
  }

  std::span<const int> call_sizes() const override {
    static constexpr std::array kSizes = {6, 2, 4};
    return kSizes;
  }
};

}  // namespace

std::unique_ptr<Decoder> MakeS390xDecoder(const Architecture& /*arch*/) {
  return std::make_unique<S390xDecoder>();
}

}  // namespace truestack
