// Decodes i686 and x86_64, through Capstone.
#include "unwind/arch/decoder.h"

#include <algorithm>
#include <array>

#include "unwind/arch/capstone.h"
#include "unwind/arch/x86/instruction.h"

namespace truestack {
namespace {

using enum Operation::Kind;

struct RegisterFamily {
  const char* name;
  std::array<x86_reg, 5> parts;
};

#define NUMBERED(n)                                                             \
  {                                                                             \
    "r" #n, { X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B } \
  }
constexpr std::array<RegisterFamily, 16> kFamilies = {{
    {"ax", {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH}},
    {"bx", {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH}},
    {"cx", {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH}},
    {"dx", {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH}},
    {"si", {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL}},
    {"di", {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL}},
    {"bp", {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL}},
    {"sp", {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL}},
    NUMBERED(8),
    NUMBERED(9),
    NUMBERED(10),
    NUMBERED(11),
    NUMBERED(12),
    NUMBERED(13),
    NUMBERED(14),
    NUMBERED(15),
}};
#undef NUMBERED

class X86Decoder final : public Decoder {
 public:
  X86Decoder(const Architecture& arch, bool reads_common_forms)
      : arch_(arch),
        reads_common_forms_(reads_common_forms),
        capstone_(CS_ARCH_X86, arch.word_size == 8 ? CS_MODE_64 : CS_MODE_32) {
    numbers_.fill(kNoRegister);
    for (const RegisterFamily& family : kFamilies) {
      const Register* reg = arch.FindRegister(family.name);
      for (const x86_reg part : family.parts) {
        if (reg != nullptr && part != X86_REG_INVALID) numbers_[part] = reg->dwarf;
      }
    }
  }

  std::optional<DecodedInstruction> Decode(CodeAddress at, Bytes code) override {
    if (arch_.word_size == 8 && IsApx(ByteReader(code))) return DecodeApx(ByteReader(code));
    std::optional<X86Instruction> instruction =
        reads_common_forms_ ? ReadCommonX86Form(at.address, code, arch_.word_size) : std::nullopt;
    const bool is_common = instruction.has_value();
    if (!is_common) instruction = ByCapstone(at.address, code);
    // One result, so that it is built where the caller wants it.
    std::optional<DecodedInstruction> out;
    if (instruction) Describe(*instruction, is_common, at.address, code, out.emplace());
    return out;
  }

  std::string Disassemble(CodeAddress at, Bytes code) override {
    return capstone_.Disassemble(at.address, code);
  }

  std::span<const int> call_sizes() const override {
    static constexpr std::array kSizes = {5, 2, 3, 6, 4, 7};
    return kSizes;
  }

 private:
  static constexpr uint8_t kRex2 = 0xd5;
  static constexpr uint8_t kEvex = 0x62;

  // REX2, or EVEX with opcode map 4. Capstone 4 knows neither.
  static bool IsApx(ByteReader in) {
    const uint8_t prefix = in.U8();
    return prefix == kRex2 || (prefix == kEvex && (in.U8() & 7) == 4);
  }

  // kNoRegister for r16 to r31, which no function keeps for its caller.
  int RegisterEncodedAs(int number) const {
    constexpr std::array kLow = {X86_REG_RAX, X86_REG_RCX, X86_REG_RDX, X86_REG_RBX,
                                 X86_REG_RSP, X86_REG_RBP, X86_REG_RSI, X86_REG_RDI};
    if (number >= 16) return kNoRegister;
    return numbers_[number < 8 ? kLow[number] : kFamilies[number].parts[0]];
  }

  // The pushes and pops of Intel's Advanced Performance Extensions. The rest stay unknown.
  std::optional<DecodedInstruction> DecodeApx(ByteReader in) const {
    DecodedInstruction out;
    const auto move = [&](bool pushes, int number) {
      pushes ? Push(RegisterEncodedAs(number), out) : Pop(RegisterEncodedAs(number), 0, out);
    };
    const bool is_rex2 = in.U8() == kRex2;
    const uint8_t first = in.U8();
    if (is_rex2) {
      // M0 R4 X4 B4 W R3 X3 B3. W is the hint of pushp and popp.
      const uint8_t opcode = in.U8();
      if ((first & 0x80) != 0 || (opcode & 0xf0) != 0x50) return std::nullopt;
      move(opcode < 0x58, (first & 0x10) | (first & 1) << 3 | (opcode & 7));
    } else {
      // push2 and pop2: the register in vvvv, and then the one in ModR/M.
      const uint8_t second = in.U8();
      const uint8_t third = in.U8();
      const uint8_t opcode = in.U8();
      const uint8_t modrm = in.U8();
      const bool pushes = opcode == 0xff && (modrm & 0xf8) == 0xf0;
      const bool pops = opcode == 0x8f && (modrm & 0xf8) == 0xc0;
      if ((second & 7) != 4 || (third & 0xf7) != 0x10 || (!pushes && !pops)) return std::nullopt;
      move(pushes, (~third & 8) << 1 | (~second >> 3 & 15));
      move(pushes, (first & 8) << 1 | (~first & 0x20) >> 2 | (modrm & 7));
    }
    if (!in.ok()) return std::nullopt;
    out.size = in.position();
    return out;
  }

  std::optional<X86Instruction> ByCapstone(uint64_t address, Bytes code) {
    const cs_insn* instruction = capstone_.Decode(address, code);
    if (instruction == nullptr) return std::nullopt;
    const cs_detail& detail = *instruction->detail;
    const std::span groups(detail.groups, detail.groups_count);
    X86Instruction out = {instruction->id, static_cast<uint8_t>(instruction->size),
                          std::ranges::find(groups, X86_GRP_BRANCH_RELATIVE) != groups.end()};
    for (size_t i = 0; i < std::min<size_t>(detail.x86.op_count, out.operands.size()); ++i) {
      const cs_x86_op& given = detail.x86.operands[i];
      X86Operand& operand = out.operands[i] = {static_cast<uint8_t>(given.type), given.size};
      if (given.type == X86_OP_REG) operand.reg = given.reg;
      if (given.type == X86_OP_IMM) operand.value = given.imm;
      if (given.type != X86_OP_MEM) continue;
      operand.has_segment = given.mem.segment != X86_REG_INVALID;
      operand.reg = given.mem.base;
      operand.index = given.mem.index;
      operand.value = given.mem.disp;
    }
    return out;
  }

  void Describe(const X86Instruction& instruction, bool is_common, uint64_t address, Bytes code,
                DecodedInstruction& out) {
    out.size = instruction.size;
    if ((code[0] == 0x66 && DecodeHalfwordOnStack(instruction, out)) ||
        DecodeControl(instruction, address, code, out) || DecodeData(instruction, out))
      return;
    if (!is_common) {
      out.clobbered = capstone_.Written([&](int reg) { return numbers_[reg]; });
    } else if (const X86Operand& first = instruction.operands[0]; first.type == X86_OP_REG) {
      out.clobbered = Bit(numbers_[first.reg]);
    }
  }

  int WholeRegister(const X86Operand& operand) const {
    return operand.type == X86_OP_REG && operand.size == arch_.word_size ? numbers_[operand.reg]
                                                                         : kNoRegister;
  }

  int Base(const X86Operand& operand) const {
    const bool plain = operand.type == X86_OP_MEM && operand.index == X86_REG_INVALID &&
                       !operand.has_segment && operand.size == arch_.word_size;
    return plain ? numbers_[operand.reg] : kNoRegister;
  }

  void Push(int reg, DecodedInstruction& out) const {
    out.Add(kStore, reg, arch_.sp, -arch_.word_size);
    out.Add(kAdd, arch_.sp, arch_.sp, -arch_.word_size);
  }

  void Pop(int reg, int64_t extra, DecodedInstruction& out) const {
    if (reg != kNoRegister) out.Add(kLoad, reg, arch_.sp, 0);
    if (reg != arch_.sp) out.Add(kAdd, arch_.sp, arch_.sp, arch_.word_size + extra);
  }

  // Pops its return address, or adds to it. A function may also directly follow a call to it.
  static bool UsesPushedPc(ByteReader next) {
    const uint8_t opcode = next.U8();
    return (opcode & 0xf8) == 0x58 || ((opcode & 0xfd) == 0x81 && next.U16() == 0x2404);
  }

  bool DecodeControl(const X86Instruction& instruction, uint64_t address, Bytes code,
                     DecodedInstruction& out) const {
    const X86Operand& first = instruction.operands[0];
    const bool direct = first.type == X86_OP_IMM;
    const CodeAddress target = {static_cast<uint64_t>(first.value) & arch_.word_mask()};
    switch (instruction.id) {
      case X86_INS_CALL:
        if (direct && target.address == address + instruction.size && arch_.word_size == 4 &&
            UsesPushedPc(ByteReader(code).At(instruction.size))) {
          Push(kNoRegister, out);  // It fetches the PC.
          return true;
        }
        out.flow = Flow::kCall;
        // The C library keeps the address of the vDSO's __kernel_vsyscall at %gs:0x10.
        out.is_syscall = arch_.word_size == 4 && code[0] == 0x65 && first.value == 0x10 &&
                         first.reg == X86_REG_INVALID && first.index == X86_REG_INVALID;
        break;
      case X86_INS_JMP:
        out.flow = direct ? Flow::kJump : Flow::kIndirectJump;
        break;
      case X86_INS_RET:
        out.flow = Flow::kReturn;
        Pop(arch_.pc, direct ? first.value : 0, out);
        return true;
      case X86_INS_HLT:
      case X86_INS_INT3:
      case X86_INS_UD2:
        out.flow = Flow::kTrap;
        out.is_padding = instruction.id == X86_INS_INT3;
        return true;
      case X86_INS_SYSENTER:
      case X86_INS_SYSCALL:
      case X86_INS_INT:
        out.is_syscall = true;
        // The vDSO lends ebp to a fast system call, and the kernel loads it back from the stack.
        if (arch_.word_size == 4 && instruction.id != X86_INS_INT)
          out.Add(kLoad, arch_.fp, arch_.sp, 0);
        out.clobbered = Bit(numbers_[X86_REG_EAX]);
        if (arch_.word_size == 8)
          out.clobbered |= Bits({numbers_[X86_REG_RCX], numbers_[X86_REG_R11]});
        return true;
      default:
        if (!instruction.is_relative_branch) return false;
        out.flow = Flow::kBranch;
    }
    if (direct) out.targets.push_back(target);
    return true;
  }

  bool DecodeHalfwordOnStack(const X86Instruction& instruction, DecodedInstruction& out) const {
    const bool pushes = instruction.id == X86_INS_PUSH || instruction.id == X86_INS_PUSHF;
    if (!pushes && instruction.id != X86_INS_POP && instruction.id != X86_INS_POPF) return false;
    out.Add(kAdd, arch_.sp, arch_.sp, pushes ? -2 : 2);
    const X86Operand& operand = instruction.operands[0];
    if (!pushes && operand.type == X86_OP_REG && numbers_[operand.reg] != kNoRegister)
      out.clobbered = Bit(numbers_[operand.reg]);
    return true;
  }

  bool DecodeData(const X86Instruction& instruction, DecodedInstruction& out) const {
    const auto& [first, second] = instruction.operands;
    const int to = WholeRegister(first);
    const int from = WholeRegister(second);
    switch (instruction.id) {
      case X86_INS_NOP:
        out.is_padding = true;
        return true;
      case X86_INS_CMP:
      case X86_INS_TEST:
        return true;
      case X86_INS_PUSH:
      case X86_INS_PUSHFD:
      case X86_INS_PUSHFQ:
        if (Base(first) == kNoRegister) {
          Push(to, out);
        } else {
          out.Add(kPushMemory, kNoRegister, Base(first), first.value);
        }
        return true;
      case X86_INS_POP:
      case X86_INS_POPFD:
      case X86_INS_POPFQ:
        Pop(to, 0, out);
        return true;
      case X86_INS_LEAVE:
        out.Add(kAdd, arch_.sp, arch_.fp, 0);
        Pop(arch_.fp, 0, out);
        return true;
      case X86_INS_MOV:
        if (Base(first) != kNoRegister) out.Add(kStore, from, Base(first), first.value);
        if (to != kNoRegister && from != kNoRegister) out.Add(kAdd, to, from, 0);
        if (to != kNoRegister && Base(second) != kNoRegister)
          out.Add(kLoad, to, Base(second), second.value);
        if (first.type == X86_OP_REG && first.reg == X86_REG_SPL)
          out.Add(kAlign, arch_.sp, arch_.sp, 0);
        if (first.type == X86_OP_REG && first.size >= 4 && second.type == X86_OP_IMM) {
          out.Add(kConstant, numbers_[first.reg], kNoRegister, second.value);
        }
        break;
      case X86_INS_LEA:
        if (to != kNoRegister && Base(second) != kNoRegister)
          out.Add(kAdd, to, Base(second), second.value);
        out.is_padding = to != kNoRegister && to == numbers_[second.reg] && second.value == 0 &&
                         numbers_[second.index] == kNoRegister;
        return out.is_padding || !out.operations.empty();
      case X86_INS_ADD:
      case X86_INS_SUB:
        if (to != kNoRegister && second.type == X86_OP_IMM) {
          const int64_t amount = static_cast<int32_t>(second.value);
          out.Add(kAdd, to, to, instruction.id == X86_INS_ADD ? amount : -amount);
        }
        break;
      case X86_INS_AND:
        if (to == arch_.sp) out.Add(kAlign, to, to, 0);
        break;
      default:
        break;
    }
    return !out.operations.empty();
  }

  const Architecture& arch_;
  const bool reads_common_forms_;
  Capstone capstone_;
  std::array<int, X86_REG_ENDING> numbers_;
};

}  // namespace

std::unique_ptr<Decoder> MakeX86Decoder(const Architecture& arch) {
  return std::make_unique<X86Decoder>(arch, /*reads_common_forms=*/true);
}

std::unique_ptr<Decoder> MakeCapstoneOnlyX86Decoder(const Architecture& arch) {
  return std::make_unique<X86Decoder>(arch, /*reads_common_forms=*/false);
}

}  // namespace truestack
