// Decodes little-endian POWER by the opcode maps of the Power ISA, version 3.1. The opcode tells
// which general register an instruction writes, so Capstone only disassembles here.
#include "unwind/arch/decoder.h"

#include <array>
#include <iterator>

#include "unwind/arch/capstone.h"

namespace truestack {
namespace {

using enum Operation::Kind;

constexpr int kSp = 1;
constexpr int kPc = 32;
constexpr int kLr = 33;
constexpr int kCtr = 34;

bool IsOneOf(int value, std::initializer_list<int> values) {
  return std::ranges::find(values, value) != values.end();
}

class Encoding {
 public:
  Encoding(uint32_t word, uint64_t address) : word_(word), address_(address) {}

  DecodedInstruction Decode() && {
    const int opcode = Field(26, 6);
    if (opcode == 0 || (IsOneOf(opcode, {2, 3}) && Rt() == kTrapAlways)) out_.flow = Flow::kTrap;
    if (opcode == 4) Vector();
    if (IsOneOf(opcode, {7, 8, 12, 13})) Clobber(Rt());
    if (opcode == 14 || opcode == 15) AddImmediate(Signed(16) * (opcode == 15 ? 65536 : 1));
    if (opcode >= 16 && opcode <= 19) Branch(opcode);
    if (opcode >= 20 && opcode <= 30) Logical(opcode);
    if (opcode == 31) Indexed();
    if (opcode >= 32) LoadOrStore(opcode);
    return std::move(out_);
  }

  // This is the second word of an instruction with a prefix, which no frame is made with.
  DecodedInstruction DecodeAfter(uint32_t prefix) && {
    const bool is_load_or_add = (prefix >> 24 & 1) == 0;
    if (is_load_or_add && IsOneOf(Field(26, 6), {14, 32, 34, 40, 41, 42, 56, 57})) Clobber(Rt());
    out_.size = 8;
    return std::move(out_);
  }

 private:
  static constexpr int kTrapAlways = 31;

  int Field(int low, int width) const {
    return static_cast<int>(word_ >> low & ((1U << width) - 1));
  }
  int64_t Signed(int width) const {
    return static_cast<int32_t>(word_ << (32 - width)) >> (32 - width);
  }
  int Rt() const { return Field(21, 5); }  // Also RS, BO and TO.
  int Ra() const { return Field(16, 5); }
  int Rb() const { return Field(11, 5); }
  void Clobber(int reg) { out_.clobbered |= Bit(reg); }

  // As a base, r0 stands for 0.
  void AddImmediate(int64_t amount) {
    out_.Add(Ra() == 0 ? kConstant : kAdd, Rt(), Ra() == 0 ? kNoRegister : Ra(), amount);
  }

  void Branch(int opcode) {
    const bool links = Field(0, 1) != 0;
    const int extended = Field(1, 10);
    if (opcode == 17) {
      // scv, unlike sc, returns through LR.
      out_.is_syscall = true;
      out_.clobbered = (Bit(13) - Bit(3)) | Bit(0) | Bit(kCtr) | (links ? Bit(kLr) : 0);
      return;
    }
    if (opcode == 19 && !IsOneOf(extended, {16, 528, 560})) {
      if (Field(1, 5) == 2) Clobber(Rt());  // addpcis
      return;
    }
    const bool always = opcode == 18 || (Rt() & 0b10100) == 0b10100;
    if (opcode != 18 && (Rt() & 0b00100) == 0) Clobber(kCtr);
    Flow taken = extended == 16 ? Flow::kReturn : Flow::kIndirectJump;
    if (opcode != 19) {
      taken = Flow::kJump;
      const uint64_t base = Field(1, 1) != 0 ? 0 : address_;
      out_.targets = {{base + (Signed(opcode == 18 ? 26 : 16) & ~3)}};
    } else if (!links && extended != 560) {
      out_.Add(kAdd, kPc, extended == 16 ? kLr : kCtr, 0);
    }
    if (opcode == 16 && links && always && Ra() == 31) return FetchPc();
    out_.flow = links ? Flow::kCall : always ? taken : Flow::kBranch;
    if (out_.flow == Flow::kBranch) out_.taken = taken;
  }

  // `bcl 20, 31` is no call, and nothing returns to the address that it leaves in LR.
  void FetchPc() {
    Clobber(kLr);
    if (out_.targets[0].address == address_ + 4) return out_.targets.clear();
    out_.flow = Flow::kJump;
  }

  void Logical(int opcode) {
    if (opcode == 24 && Ra() == Rt()) {
      // `ori` finishes a constant that `lis` began, such as the size of a large frame.
      out_.is_padding = Field(0, 16) == 0;
      if (!out_.is_padding) out_.Add(kAdd, Ra(), Ra(), Field(0, 16));
    } else if ((word_ & 0xfc1ff81e) == 0x78010004) {
      out_.Add(kAlign, kSp, Rt(), 0);  // clrrdi r1
    } else {
      Clobber(Ra());
    }
  }

  void LoadOrStore(int opcode) {
    const bool is_doubleword = opcode == 58 || opcode == 62;
    const int64_t offset = is_doubleword ? Signed(16) & ~3 : Signed(16);
    const bool updates = is_doubleword ? Field(0, 2) == 1 : opcode % 2 == 1 && opcode <= 55;
    const bool moves_word = is_doubleword && Field(0, 2) <= 1 && Ra() != 0;
    if (moves_word && opcode == 62 && updates && Ra() == kSp)
      return out_.Add(kOpenFrame, Rt(), kNoRegister, offset);
    if (moves_word) {
      out_.Add(opcode == 58 ? kLoad : kStore, Rt(), Ra(), offset);
    } else if (IsOneOf(opcode, {32, 33, 34, 35, 40, 41, 42, 43, 56, 58})) {
      Clobber(Rt());
    }
    if (opcode == 56) Clobber(Rt() | 1);                      // lq
    if (opcode == 46) out_.clobbered |= Bit(32) - Bit(Rt());  // lmw
    if (updates && opcode != 47) out_.Add(kAdd, Ra(), Ra(), offset);
  }

  // Opcode 31. The low bits of the extended opcode sort its instructions into columns.
  void Indexed() {
    const int extended = Field(1, 10);
    const int column = extended % 32;
    const int row = extended / 32;
    if (extended == 444 && Rt() == Rb()) {
      if (Ra() != Rt()) out_.Add(kAdd, Ra(), Rt(), 0);  // mr
    } else if (extended == 266) {
      out_.Add(kAddRegister, Rt(), Rb() == kSp ? kSp : Ra(), Rb() == kSp ? Ra() : Rb());
    } else if (extended == 40) {
      out_.Add(kSubtractRegister, Rt(), Rb(), Ra());
    } else if (extended == 181 && Ra() == kSp) {
      out_.Add(kOpenFrame, Rt(), Rb(), 0);  // stdux
    } else if (extended == 339 || extended == 467) {
      MoveSpecial(/*reads=*/extended == 339);
    } else if (IsOneOf(extended, {4, 68})) {
      if (Rt() == kTrapAlways) out_.flow = Flow::kTrap;
    } else if (IsOneOf(column, {24, 26, 27, 28}) || IsOneOf(extended, {51, 115, 307})) {
      Clobber(Ra());  // Shifts and logic, and moves from a vector register.
    } else if (column == 21 || column == 23) {
      if (row < 12 && (row & 4) == 0) Clobber(Rt());  // The loads.
      if (row % 2 == 1 && row < (column == 21 ? 12 : 24)) Clobber(Ra());
    } else if (IsOneOf(column, {8, 9, 10, 11, 15}) ||
               IsOneOf(extended, {19, 83, 371, 755, 128, 384, 416, 448, 480,  // From other files.
                                  20, 52, 84, 116, 276, 532, 534, 790, 582, 614})) {  // Loads.
      Clobber(Rt());
    }
  }

  void MoveSpecial(bool reads) {
    const int special = Rb() != 0 ? kNoRegister : Ra() == 8 ? kLr : Ra() == 9 ? kCtr : kNoRegister;
    if (special != kNoRegister) {
      out_.Add(kAdd, reads ? Rt() : special, reads ? special : Rt(), 0);
    } else if (reads) {
      Clobber(Rt());
    }
  }

  // Multiply-adds, and the instructions that extract from a vector or count in it.
  void Vector() {
    const int extended = Field(0, 11);
    if (IsOneOf(Field(0, 6), {48, 49, 51}) ||
        IsOneOf(extended, {1228, 1549, 1613, 1677, 1805, 1869, 1933}) ||
        (extended == 1538 && Ra() <= 1) || (extended == 1602 && (Ra() & 8) != 0))
      Clobber(Rt());
  }

  uint32_t word_;
  uint64_t address_;
  DecodedInstruction out_ = {.size = 4};
};

// With -Os, a prologue calls the linker's _savegpr0_N or one like it: stores through r1 or r12, and
// a return. Linkers put these after the code, and `code` starts at the call.
void DescribeSaver(uint64_t address, ByteReader code, DecodedInstruction& call) {
  constexpr int kMaxStores = 20;
  constexpr uint32_t kReturn = 0x4e800020;
  code = code.At(call.targets[0].address - address);
  std::vector<Operation> stores;
  for (int count = 0; count < kMaxStores; ++count) {
    const uint32_t word = code.U32();
    if (word == kReturn && count > 0) {
      call.operations.assign(stores.begin(), stores.end());
      call.calls_saver = true;
      return;
    }
    const bool is_store = (word & 0xfc000003) == 0xf8000000 || word >> 26 == 54;  // std, stfd
    const uint32_t base = word >> 16 & 31;
    if (!is_store || (base != kSp && base != 12)) return;
    std::ranges::copy(Encoding(word, 0).Decode().operations, std::back_inserter(stores));
  }
}

class Ppc64leDecoder final : public Decoder {
 public:
  std::optional<DecodedInstruction> Decode(CodeAddress at, Bytes code) override {
    ByteReader in(code);
    const uint32_t first = in.U32();
    const bool is_prefix = first >> 26 == 1;
    const uint32_t last = is_prefix ? in.U32() : first;
    if (!in.ok() || at.address % 4 != 0) return std::nullopt;
    if (is_prefix) return Encoding(last, at.address).DecodeAfter(first);
    DecodedInstruction out = Encoding(first, at.address).Decode();
    if (out.flow == Flow::kCall && !out.targets.empty())
      DescribeSaver(at.address, ByteReader(code), out);
    return out;
  }

  std::string Disassemble(CodeAddress at, Bytes code) override {
    return Capstone(CS_ARCH_PPC, CS_MODE_64).Disassemble(at.address, code);
  }

  std::span<const int> call_sizes() const override {
    static constexpr std::array kSizes = {4};
    return kSizes;
  }
};

}  // namespace

std::unique_ptr<Decoder> MakePpc64leDecoder(const Architecture& /*arch*/) {
  return std::make_unique<Ppc64leDecoder>();
}

}  // namespace truestack
