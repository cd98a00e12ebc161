// Decodes aarch64 by the encoding classes of the Arm Architecture Reference Manual, section C4.1.
//
// Capstone 4 predates atomics, pointer authentication and SVE, and says that `cmp` writes its first
// operand. The classes tell which register any instruction writes, so it only disassembles here.
#include "unwind/arch/decoder.h"

#include <array>

#include "unwind/arch/capstone.h"

namespace truestack {
namespace {

using enum Operation::Kind;

constexpr int kLr = 30;
constexpr int kSp = 31;
constexpr int kPc = 32;

class Encoding {
 public:
  Encoding(uint32_t word, uint64_t address) : word_(word), address_(address) {}

  // Nothing for a class that is unallocated.
  std::optional<DecodedInstruction> Decode() && {
    const int group = Field(25, 4);
    if (group == 0) TrapOrMatrix();
    if (group == 1 || group == 3) is_known_ = false;
    if (group == 2) ScalableVector();
    if ((group & 0b1110) == 0b1000) DataImmediate();
    if ((group & 0b1110) == 0b1010) BranchOrSystem();
    if ((group & 0b0101) == 0b0100) LoadOrStore();
    if ((group & 0b0111) == 0b0101) DataRegister();
    if ((group & 0b0111) == 0b0111) FloatingPoint();
    if (!is_known_) return std::nullopt;
    return std::move(out_);
  }

 private:
  int Field(int low, int width) const {
    return static_cast<int>(word_ >> low & ((1U << width) - 1));
  }
  int64_t Signed(int low, int width) const {
    return static_cast<int32_t>(word_ << (32 - low - width)) >> (32 - width);
  }
  bool Is(uint32_t mask, uint32_t pattern) const { return (word_ & mask) == pattern; }
  bool Flag(int bit) const { return Field(bit, 1) != 0; }
  int Rd() const { return Field(0, 5); }
  int Rn() const { return Field(5, 5); }
  int Rm() const { return Field(16, 5); }

  // Register 31 is the zero register wherever it is not SP.
  void Clobber(int reg) { out_.clobbered |= reg == kSp ? 0 : Bit(reg); }

  void GoTo(Flow flow, int low, int width) {
    out_.flow = flow;
    out_.targets = {{address_ + Signed(low, width) * 4}};
  }

  void TrapOrMatrix() {
    if (Is(0xffff0000, 0)) out_.flow = Flow::kTrap;  // udf
    if (Is(0xffff8fe0, 0xc04c03e0)) Clobber(Rd());   // movt, SME's only write to these registers
    is_known_ = out_.flow == Flow::kTrap || Flag(31);
  }

  void BranchOrSystem() {
    if (Is(0x7c000000, 0x14000000)) return GoTo(Flag(31) ? Flow::kCall : Flow::kJump, 0, 26);
    if (Is(0x7e000000, 0x34000000) || Is(0xff000000, 0x54000000)) return GoTo(Flow::kBranch, 5, 19);
    if (Is(0x7e000000, 0x36000000)) return GoTo(Flow::kBranch, 5, 14);
    if (Is(0x7e000000, 0x74000000)) return GoTo(Flow::kBranch, 5, 9);  // cbgt and the like
    if (Is(0xffc0001f, 0x5500001f)) {
      out_.flow = Flow::kReturn;  // retaasppc, retabsppc
      out_.Add(kAdd, kPc, kLr, 0);
    } else if (Is(0xfe000000, 0xd6000000)) {
      constexpr std::array kFlows = {Flow::kIndirectJump, Flow::kCall, Flow::kReturn, Flow::kTrap};
      out_.flow = kFlows[Field(21, 2)];
      if (out_.flow != Flow::kCall)
        out_.Add(kAdd, kPc, Rn() == kSp ? kLr : Rn(), 0);  // retaa names 31.
    } else if (Is(0xffe0001f, 0xd4000001)) {
      out_.is_syscall = true;
      Clobber(0);
    } else if (Is(0xff000000, 0xd4000000)) {
      out_.flow = Flow::kTrap;
    } else if (Is(0xffe00000, 0xd5200000)) {
      Clobber(Rd());  // mrs
    } else {
      is_known_ = Is(0xff000000, 0xd5000000);
    }
    // Signing LR is a hint, and leaves the address that it holds as it was.
    out_.is_padding = word_ == 0xd503201f || Is(0xffffff7f, 0xd503245f);  // nop, bti c, bti jc
  }

  void DataImmediate() {
    if (Is(0xbf800000, 0x91000000)) {
      const int64_t amount = int64_t{Field(10, 12)} << (Flag(22) ? 12 : 0);
      out_.Add(kAdd, Rd(), Rn(), Flag(30) ? -amount : amount);
    } else if (Is(0xff80001f, 0x9200001f)) {
      out_.Add(kAlign, kSp, Rn(), 0);
    } else if (Is(0x7fc00000, 0x52800000) && Rd() != kSp) {
      out_.Add(kConstant, Rd(), kNoRegister, int64_t{Field(5, 16)} << (Flag(21) ? 16 : 0));
    } else if (Is(0xbfc00000, 0x91800000) || Is(0x7f800000, 0x11000000) ||
               (Is(0x1f800000, 0x12000000) && Field(29, 2) != 3)) {
      out_.clobbered = Bit(Rd());  // addg, a 32-bit add, and the logical ones can write SP.
    } else {
      Clobber(Rd());
    }
  }

  void DataRegister() {
    if (Is(0xffe0ffe0, 0xaa0003e0) && Rd() != kSp && Rm() != kSp) {
      out_.Add(kAdd, Rd(), Rm(), 0);
    } else if (Is(0xbfe0fc00, 0x8b206000) && Rm() != kSp) {
      out_.Add(Flag(30) ? kSubtractRegister : kAddRegister, Rd(), Rn(), Rm());
    } else if (Is(0x3f200000, 0x0b200000) || Is(0xffe0fc00, 0x9ac01000) ||
               Is(0xbfe0e000, 0x9a002000)) {
      out_.clobbered = Bit(Rd());  // The extended forms, irg and addpt can write SP.
    } else if (!Is(0x1fe00000, 0x1a400000) && !Is(0xffff0000, 0xdac10000)) {
      Clobber(Rd());  // All but ccmp, and the instructions that sign or strip a pointer.
    }
  }

  void LoadOrStore() {
    const bool vector = Flag(26);
    if (Is(0x38000000, 0x28000000)) {
      const int opcode = Field(30, 2);
      const int size = vector ? 4 << opcode : 4 << (opcode >> 1);
      const int64_t offset = Signed(15, 7) * (Is(0xfe400000, 0x68000000) ? 16 : size);  // stgp
      const bool after = Field(23, 2) == 1;
      Transfer({Rd(), Field(10, 5)}, Flag(22), size, after ? 0 : offset, Flag(23) ? offset : 0);
    } else if (Is(0x38000000, 0x38000000)) {
      const int size = vector && Flag(23) ? 16 : 1 << Field(30, 2);
      const bool load = vector ? Flag(22) : Field(22, 2) != 0;
      if (!vector && size == 8 && Field(22, 2) == 2 && (Flag(24) || !Flag(21) || Field(10, 2) == 2))
        return;  // prfm
      if (Flag(24)) return Transfer({Rd()}, load, size, int64_t{Field(10, 12)} * size, 0);
      const int64_t offset = Signed(12, 9);
      if (!Flag(21))
        return Transfer({Rd()}, load, size, Field(10, 2) == 1 ? 0 : offset, Flag(10) ? offset : 0);
      if (!vector && (load || Field(10, 2) != 2)) Clobber(Rd());      // An index, or an atomic.
      if (!vector && Field(10, 2) == 3) out_.clobbered |= Bit(Rn());  // ldraa, with write-back
    } else if (Is(0x3f000000, 0x08000000)) {
      // Exclusives and compare-and-swap. A field that one does not use holds 31.
      if (Flag(22)) Clobber(Rd());
      Clobber(Rm());
      if (Flag(22)) Clobber(Field(10, 5));
      if (Is(0xbfa00000, 0x08200000)) Clobber(Rm() | 1);  // casp
    } else if (Is(0xff200000, 0xd9200000) && Flag(10)) {
      out_.Add(kAdd, Rn(), Rn(), Signed(12, 9) * 16);  // A store of tags, with write-back.
    } else if (Is(0x3b000000, 0x19000000) && Field(10, 2) != 0 && !Is(0xff200000, 0xd9200000)) {
      // Copying and setting memory, and the ordered pairs, may write all three.
      Clobber(Rd());
      Clobber(Rm());
      out_.clobbered |= Bit(Rn());
    } else if (!vector) {
      Clobber(Rd());
    } else if (Is(0xbe800000, 0x0c800000)) {
      out_.clobbered = Bit(Rn());  // A structure, with write-back.
    }
  }

  void Transfer(std::initializer_list<int> registers, bool load, int size, int64_t offset,
                int64_t write_back) {
    const bool words = !Flag(26) && size == 8;
    for (const int reg : registers) {
      if (!load && words) out_.Add(kStore, reg == kSp ? kNoRegister : reg, Rn(), offset);
      // Loading the base first would spoil the second address.
      if (load && words && reg != kSp && reg != Rn()) {
        out_.Add(kLoad, reg, Rn(), offset);
      } else if (load && !Flag(26)) {
        Clobber(reg);
      }
      offset += size;
    }
    if (write_back != 0) out_.Add(kAdd, Rn(), Rn(), write_back);
  }

  void FloatingPoint() {
    const bool converts = Is(0x5f20fc00, 0x1e200000) || Is(0x5f200000, 0x1e000000);
    const int opcode = Field(16, 3);
    const bool to_integer = converts && opcode != 2 && opcode != 3 && opcode != 7;
    if (to_integer || Is(0xbfe0ec00, 0x0e002c00)) Clobber(Rd());  // The latter is smov and umov.
  }

  void ScalableVector() {
    if (Is(0xffa0f000, 0x04205000)) out_.clobbered = Bit(Rd());  // addvl, addpl, addsvl, addspl
    // rdvl, the element counts and cntp
    if (Is(0xfffff000, 0x04bf5000) || Is(0xff20e000, 0x0420e000) || Is(0xff30c000, 0x25208000))
      Clobber(Rd());
  }

  uint32_t word_;
  uint64_t address_;
  DecodedInstruction out_ = {.size = 4};
  bool is_known_ = true;
};

class Aarch64Decoder final : public Decoder {
 public:
  std::optional<DecodedInstruction> Decode(CodeAddress at, Bytes code) override {
    if (code.size() < 4 || at.address % 4 != 0) return std::nullopt;
    return Encoding(ByteReader(code).U32(), at.address).Decode();
  }

  std::string Disassemble(CodeAddress at, Bytes code) override {
    return Capstone(CS_ARCH_ARM64, CS_MODE_ARM).Disassemble(at.address, code);
  }

  std::span<const int> call_sizes() const override {
    static constexpr std::array kSizes = {4};
    return kSizes;
  }
};

}  // namespace

std::unique_ptr<Decoder> MakeAarch64Decoder(const Architecture& /*arch*/) {
  return std::make_unique<Aarch64Decoder>();
}

}  // namespace truestack
