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
  FormReader(uint64_t address, Bytes code, int word_size)
      : in_(code), address_(address), word_size_(word_size) {}

  std::optional<X86Instruction> Read() {
    uint8_t opcode = in_.U8();
    if (word_size_ == 8 && (opcode & 0xf0) == 0x40) {
      rex_ = opcode;
      opcode = in_.U8();
    }
    size_ = (rex_ & kRexW) ? 8 : 4;
    const bool is_known = opcode == 0x0f ? ReadTwoByte(in_.U8()) : ReadOneByte(opcode);
    if (!is_known || !in_.ok()) return std::nullopt;
    out_.size = in_.position();
    return out_;
  }

 private:
  cs_x86_op Register(int number, Rex extension, int size) const {
    return {.type = X86_OP_REG,
            .reg = kRegisters[(number & 7) + ((rex_ & extension) ? 8 : 0)],
            .size = static_cast<uint8_t>(size)};
  }

  int64_t Signed(int size) { return size == 1 ? static_cast<int8_t>(in_.U8()) : in_.S32(); }
  static cs_x86_op Immediate(int64_t value) { return {.type = X86_OP_IMM, .imm = value}; }

  // The operand that ModR/M names. Its middle field is left in `middle_`.
  cs_x86_op RegisterOrMemory(int size) {
    const uint8_t modrm = in_.U8();
    const int mode = modrm >> 6;
    middle_ = modrm >> 3 & 7;
    if (mode == 3) return Register(modrm, kRexB, size);
    cs_x86_op operand = {.type = X86_OP_MEM, .mem = {}, .size = static_cast<uint8_t>(size)};
    int base = modrm & 7;
    if (base == 4) {
      const uint8_t sib = in_.U8();
      base = sib & 7;
      operand.mem.index = Register(sib >> 3, kRexX, word_size_).reg;
      // Capstone has names of its own for some ways to say that there is no index.
      if (operand.mem.index == X86_REG_RSP && sib != 0x24) in_.Fail();
      if (operand.mem.index == X86_REG_RSP) operand.mem.index = X86_REG_INVALID;
    }
    const bool has_base = mode != 0 || base != 5;
    if (has_base) operand.mem.base = Register(base, kRexB, word_size_).reg;
    if (mode != 0 || !has_base) operand.mem.disp = Signed(mode == 1 ? 1 : 4);
    return operand;
  }

  bool Is(unsigned id, const cs_x86_op& first = {}, const cs_x86_op& second = {}) {
    out_ = {.id = id, .operands = {first, second}};
    return true;
  }

  bool IsFromRegister(unsigned id, int size) {
    const cs_x86_op to = RegisterOrMemory(size);
    return Is(id, to, Register(middle_, kRexR, size));
  }

  bool IsToRegister(unsigned id, int source_size) {
    const cs_x86_op from = RegisterOrMemory(source_size);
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
    const bool is_byte = opcode == 0x80 || opcode == 0xf6;
    const cs_x86_op to = RegisterOrMemory(is_byte ? 1 : size_);
    if (opcode == 0xff) return middle_ == 2 && rex_ < 0x48 && Is(X86_INS_CALL, to);
    const cs_x86_op value = Immediate(Signed(opcode == 0x81 || opcode == 0xc7 ? 4 : 1));
    switch (opcode) {
      case 0xc1:
        return (middle_ == 4 || middle_ == 5 || middle_ == 7) && Is(X86_INS_SHL, to, value);
      case 0xc7:
        return middle_ == 0 && value.imm >= 0 && Is(X86_INS_MOV, to, value);
      case 0xf6:
        return middle_ == 0 && Is(X86_INS_TEST, to, value);
      default:
        return (!is_byte || middle_ == 7) && Is(kArithmetic[middle_], to, value);
    }
  }

  bool ReadOneByte(uint8_t opcode) {
    if ((opcode & 0xc7) == 0x01) return IsFromRegister(kArithmetic[opcode >> 3], size_);
    if ((opcode & 0xc7) == 0x03) return IsToRegister(kArithmetic[opcode >> 3], size_);
    if ((opcode & 0xf0) == 0x50)
      return Is(opcode < 0x58 ? X86_INS_PUSH : X86_INS_POP, Register(opcode, kRexB, word_size_));
    if ((opcode & 0xf0) == 0x70) return IsRelative(X86_INS_JE, 1);
    if ((opcode & 0xf8) == 0xb8)
      return size_ == 4 && Is(X86_INS_MOV, Register(opcode, kRexB, 4), Immediate(in_.U32()));
    // clang-format off
    switch (opcode) {
      case 0x63: return size_ == 8 && IsToRegister(X86_INS_MOVSXD, 4);
      case 0x84: return IsFromRegister(X86_INS_TEST, 1);
      case 0x85: return IsFromRegister(X86_INS_TEST, size_);
      case 0x89: return IsFromRegister(X86_INS_MOV, size_);
      case 0x8b: return IsToRegister(X86_INS_MOV, size_);
      case 0x8d: return IsToRegister(X86_INS_LEA, size_) && out_.operands[1].type == X86_OP_MEM;
      case 0xc3: return rex_ == 0 && Is(X86_INS_RET);
      case 0xe8: return IsRelative(X86_INS_CALL, 4);
      case 0xe9: return IsRelative(X86_INS_JMP, 4);
      case 0xeb: return IsRelative(X86_INS_JMP, 1);
      case 0x80: case 0x81: case 0x83: case 0xc1: case 0xc7: case 0xf6: case 0xff:
        return ReadGroup(opcode);
      default: return false;
    }
    // clang-format on
  }

  bool ReadTwoByte(uint8_t opcode) {
    if ((opcode & 0xf0) == 0x40) return IsToRegister(X86_INS_CMOVE, size_);
    if ((opcode & 0xf0) == 0x80) return IsRelative(X86_INS_JE, 4);
    return (opcode & 0xf6) == 0xb6 && IsToRegister(X86_INS_MOVZX, 1 + (opcode & 1));
  }

  ByteReader in_;
  const uint64_t address_;
  const int word_size_;
  uint8_t rex_ = 0;
  int size_ = 0;
  int middle_ = 0;
  X86Instruction out_;
};

}  // namespace

std::optional<X86Instruction> ReadCommonX86Form(uint64_t address, Bytes code, int word_size) {
  return FormReader(address, code, word_size).Read();
}

}  // namespace truestack
