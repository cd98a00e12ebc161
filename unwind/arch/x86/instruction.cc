// Intel's Software Developer's Manual, volume 2: chapter 2 for ModR/M and SIB, appendix A for the
// opcodes.
#include "unwind/arch/x86/instruction.h"

namespace truestack {
namespace {

// Only the size of an operand says which part of the register is meant.
constexpr std::array kRegisters = {X86_REG_RAX, X86_REG_RCX, X86_REG_RDX, X86_REG_RBX,
                                   X86_REG_RSP, X86_REG_RBP, X86_REG_RSI, X86_REG_RDI,
                                   X86_REG_R8,  X86_REG_R9,  X86_REG_R10, X86_REG_R11,
                                   X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15};
constexpr std::array kArithmetic = {X86_INS_ADD, X86_INS_OR,  X86_INS_ADC, X86_INS_SBB,
                                    X86_INS_AND, X86_INS_SUB, X86_INS_XOR, X86_INS_CMP};
enum Rex : uint8_t { kRexB = 1, kRexX = 2, kRexR = 4, kRexW = 8 };

class FormReader {
 public:
  FormReader(uint64_t address, Bytes code, int word_size, X86Instruction& out)
      : in_(code), address_(address), word_size_(word_size), out_(out) {}

  bool Read() {
    uint8_t opcode = in_.U8();
    // Long nops have several.
    for (; (opcode == 0x66 || opcode == 0x2e || opcode == 0xf3) && in_.position() < 8;
         opcode = in_.U8())
      prefixes_ = prefixes_ << 8 | opcode;
    if (word_size_ == 8 && (opcode & 0xf0) == 0x40) {
      rex_ = opcode;
      opcode = in_.U8();
    }
    size_ = (rex_ & kRexW) ? 8 : 4;
    const bool is_known = opcode == 0x0f   ? ReadTwoByte(in_.U8())
                          : prefixes_ == 0 ? ReadOneByte(opcode)
                                           : ReadOfHalfword(opcode);
    out_.size = in_.position();
    return is_known && in_.ok() && in_.position() <= 15;
  }

 private:
  X86Operand Register(int number, Rex extension, int size) const {
    if (size == 1 && rex_ == 0) number &= 3;  // AH to BH.
    return {.type = X86_OP_REG,
            .size = static_cast<uint8_t>(size),
            .reg = static_cast<uint16_t>(kRegisters[(number & 7) + ((rex_ & extension) ? 8 : 0)])};
  }

  int64_t Signed(int size) { return size == 1 ? static_cast<int8_t>(in_.U8()) : in_.S32(); }
  static X86Operand Immediate(int64_t value) { return {.type = X86_OP_IMM, .value = value}; }

  // The operand that ModR/M names. Its middle field is left in `middle_`.
  [[gnu::always_inline]] X86Operand RegisterOrMemory(int size) {
    const uint8_t modrm = in_.U8();
    const int mode = modrm >> 6;
    middle_ = modrm >> 3 & 7;
    if (mode == 3) return Register(modrm, kRexB, size);
    X86Operand operand = {.type = X86_OP_MEM, .size = static_cast<uint8_t>(size)};
    int base = modrm & 7;
    if (base == 4) {
      const uint8_t sib = in_.U8();
      base = sib & 7;
      operand.index = Register(sib >> 3, kRexX, word_size_).reg;
      // Capstone has names of its own for some ways to say that there is no index.
      if (operand.index == X86_REG_RSP && sib != 0x24) in_.Fail();
      if (operand.index == X86_REG_RSP) operand.index = X86_REG_INVALID;
    }
    const bool has_base = mode != 0 || base != 5;
    if (has_base) operand.reg = Register(base, kRexB, word_size_).reg;
    if (mode != 0 || !has_base) operand.value = Signed(mode == 1 ? 1 : 4);
    return operand;
  }

  bool Is(unsigned id, const X86Operand& first = {}, const X86Operand& second = {}) {
    out_.id = id;
    out_.operands[0] = first;
    out_.operands[1] = second;
    return true;
  }

  bool IsFromRegister(unsigned id, int size) {
    const X86Operand to = RegisterOrMemory(size);
    return Is(id, to, Register(middle_, kRexR, size));
  }

  bool IsToRegister(unsigned id, int source_size) {
    const X86Operand from = RegisterOrMemory(source_size);
    return Is(id, Register(middle_, kRexR, size_), from);
  }

  bool IsRelative(unsigned id, int size) {
    const int64_t distance = Signed(size);
    Is(id, Immediate(static_cast<int64_t>(address_ + in_.position() + distance)));
    out_.is_relative_branch = true;
    return rex_ == 0;
  }

  // The middle field of ModR/M chooses the operation.
  bool ReadGroup(uint8_t opcode) {
    const bool is_byte = opcode == 0x80 || opcode == 0xc6 || opcode == 0xf6;
    const X86Operand to = RegisterOrMemory(is_byte ? 1 : size_);
    const bool shifts = middle_ <= 1 || middle_ == 4 || middle_ == 5 || middle_ == 7;
    if (opcode == 0xd1 || opcode == 0xd3) return shifts && Is(X86_INS_SHL, to);
    if (opcode == 0xf7 && middle_ != 0)
      return (middle_ == 2 || middle_ == 3) && Is(X86_INS_NOT, to);
    if (opcode == 0xff && middle_ <= 1) return Is(X86_INS_INC, to);
    if (opcode == 0xff) return middle_ == 2 && rex_ < 0x48 && Is(X86_INS_CALL, to);
    const X86Operand value =
        Immediate(Signed(opcode == 0x81 || opcode == 0xc7 || opcode == 0xf7 ? 4 : 1));
    switch (opcode) {
      case 0xc1:
        return shifts && Is(X86_INS_SHL, to, value);
      case 0xc6:
      case 0xc7:
        return middle_ == 0 && (to.type == X86_OP_MEM || (!is_byte && value.value >= 0)) &&
               Is(X86_INS_MOV, to, value);
      case 0xf6:
      case 0xf7:
        return middle_ == 0 && Is(X86_INS_TEST, to, value);
      default:
        return Is(kArithmetic[middle_], to, value);
    }
  }

  bool ReadOneByte(uint8_t opcode) {
    if ((opcode & 0xc7) == 0x00) return IsFromRegister(kArithmetic[opcode >> 3], 1);
    if ((opcode & 0xc7) == 0x04)
      return Is(kArithmetic[opcode >> 3], Register(0, Rex(), 1), Immediate(Signed(1)));
    if ((opcode & 0xc7) == 0x05)
      return Is(kArithmetic[opcode >> 3], Register(0, Rex(), size_), Immediate(Signed(4)));
    if ((opcode & 0xc7) == 0x01) return IsFromRegister(kArithmetic[opcode >> 3], size_);
    if ((opcode & 0xc7) == 0x03) return IsToRegister(kArithmetic[opcode >> 3], size_);
    if ((opcode & 0xf0) == 0x50)
      return Is(opcode < 0x58 ? X86_INS_PUSH : X86_INS_POP, Register(opcode, kRexB, word_size_));
    if ((opcode & 0xf0) == 0x70) return IsRelative(X86_INS_JE, 1);
    if ((opcode & 0xf8) == 0xb8)
      return Is(size_ == 8 ? X86_INS_MOVABS : X86_INS_MOV, Register(opcode, kRexB, size_),
                Immediate(static_cast<int64_t>(in_.Word(size_))));
    // clang-format off
    switch (opcode) {
      case 0x63: return size_ == 8 && IsToRegister(X86_INS_MOVSXD, 4);
      case 0x69: case 0x6b:
        return IsToRegister(X86_INS_IMUL, size_) && !in_.Take(opcode == 0x69 ? 4 : 1).empty();
      case 0x84: return IsFromRegister(X86_INS_TEST, 1);
      case 0x85: return IsFromRegister(X86_INS_TEST, size_);
      case 0x88: return IsFromRegister(X86_INS_MOV, 1) && out_.operands[0].type == X86_OP_MEM;
      case 0x89: return IsFromRegister(X86_INS_MOV, size_);
      case 0x8b: return IsToRegister(X86_INS_MOV, size_);
      case 0x8d: return IsToRegister(X86_INS_LEA, size_) && out_.operands[1].type == X86_OP_MEM;
      case 0x90: return rex_ == 0 && Is(X86_INS_NOP);
      case 0xa8: case 0xa9: return Is(X86_INS_TEST, {}, Immediate(Signed(opcode == 0xa8 ? 1 : 4)));
      case 0xc3: return rex_ == 0 && Is(X86_INS_RET);
      case 0xe8: return IsRelative(X86_INS_CALL, 4);
      case 0xe9: return IsRelative(X86_INS_JMP, 4);
      case 0xeb: return IsRelative(X86_INS_JMP, 1);
      case 0x80: case 0x81: case 0x83: case 0xc1: case 0xc6: case 0xc7: case 0xd1: case 0xd3:
      case 0xf6: case 0xf7: case 0xff:
        return ReadGroup(opcode);
      default: return false;
    }
    // clang-format on
  }

  bool ReadOfHalfword(uint8_t opcode) {
    if (prefixes_ != 0x66 || size_ != 4) return false;
    if (opcode == 0x90) return rex_ == 0 && Is(X86_INS_NOP);
    if (opcode != 0x89 && opcode != 0xc7) return false;
    const X86Operand to = RegisterOrMemory(2);
    if (opcode == 0xc7) in_.U16();
    return to.type == X86_OP_MEM && (opcode == 0x89 || middle_ == 0) && Is(X86_INS_MOV, to);
  }

  bool IsSse(bool stores) {
    const X86Operand other = RegisterOrMemory(16);
    return size_ == 4 &&
           Is(X86_INS_MOVUPS, stores && other.type == X86_OP_MEM ? other : X86Operand());
  }

  bool ReadTwoByte(uint8_t opcode) {
    if (opcode == 0x1f) {
      return RegisterOrMemory(size_).type == X86_OP_MEM && middle_ == 0 && rex_ == 0 &&
             (prefixes_ & 0x8080808080808080) == 0 && Is(X86_INS_NOP);
    }
    if (opcode == 0x6f || opcode == 0x7f)
      return (prefixes_ == 0x66 || prefixes_ == 0xf3) && IsSse(opcode == 0x7f);
    if (opcode == 0xd6 || opcode == 0xef) return prefixes_ == 0x66 && IsSse(opcode == 0xd6);
    if (prefixes_ != 0) return false;
    if ((opcode & 0xfe) == 0x10 || (opcode & 0xfe) == 0x28 || opcode == 0x57)
      return IsSse(opcode == 0x11 || opcode == 0x29);
    if ((opcode & 0xf0) == 0x90) return Is(X86_INS_SETE, RegisterOrMemory(1)) && middle_ == 0;
    if (opcode == 0xaf) return IsToRegister(X86_INS_IMUL, size_);
    if ((opcode & 0xf0) == 0x40) return IsToRegister(X86_INS_CMOVE, size_);
    if ((opcode & 0xf0) == 0x80) return IsRelative(X86_INS_JE, 4);
    return (opcode & 0xf6) == 0xb6 && IsToRegister(X86_INS_MOVZX, 1 + (opcode & 1));
  }

  ByteReader in_;
  const uint64_t address_;
  const int word_size_;
  uint64_t prefixes_ = 0;
  uint8_t rex_ = 0;
  int size_ = 0;
  int middle_ = 0;
  X86Instruction& out_;
};

}  // namespace

std::optional<X86Instruction> ReadCommonX86Form(uint64_t address, Bytes code, int word_size) {
  std::optional<X86Instruction> out(std::in_place);
  if (!FormReader(address, code, word_size, *out).Read()) out.reset();
  return out;
}

}  // namespace truestack
