// Decodes 32-bit Arm, in ARM and Thumb state, through Capstone.
#include "unwind/arch/decoder.h"

#include <algorithm>
#include <array>

#include "unwind/arch/capstone.h"

namespace truestack {
namespace {

using enum Operation::Kind;

constexpr int kSp = 13;
constexpr int kLr = 14;
constexpr int kPc = 15;

int NumberOf(int reg) {
  if (reg >= ARM_REG_R0 && reg <= ARM_REG_R12) return reg - ARM_REG_R0;
  return reg == ARM_REG_SP ? kSp : reg == ARM_REG_LR ? kLr : reg == ARM_REG_PC ? kPc : kNoRegister;
}

int PlainRegister(const cs_arm_op& operand) {
  return operand.type == ARM_OP_REG && operand.shift.type == ARM_SFT_INVALID ? NumberOf(operand.reg)
                                                                             : kNoRegister;
}

class Translation {
 public:
  Translation(const cs_insn& instruction, CodeAddress at, Bytes code, DecodedInstruction& out)
      : id_(instruction.id),
        arm_(instruction.detail->arm),
        operands_(arm_.operands, arm_.op_count),
        at_(at),
        code_(code),
        out_(out) {}

  // Returns false if the instruction is of no special kind.
  bool Translate() {
    switch (id_) {
      case ARM_INS_B:
        return GoTo(Flow::kJump, at_.thumb);
      case ARM_INS_CBZ:
      case ARM_INS_CBNZ:
        return GoTo(Flow::kBranch, at_.thumb);
      case ARM_INS_BL:
      case ARM_INS_BLX:
        return GoTo(Flow::kCall, at_.thumb == (id_ == ARM_INS_BL));
      case ARM_INS_BX:
        return BranchToRegister();
      case ARM_INS_TBB:
      case ARM_INS_TBH:
        return TableBranch(id_ == ARM_INS_TBB ? 1 : 2);
      case ARM_INS_UDF:
      case ARM_INS_BKPT:
      case ARM_INS_TRAP:
        out_.flow = Flow::kTrap;
        return true;
      case ARM_INS_SVC:
        out_.is_syscall = true;
        out_.clobbered = Bit(0);
        return true;
      case ARM_INS_NOP:
        out_.is_padding = true;
        return true;
      case ARM_INS_CMP:
        if (operands_.back().type == ARM_OP_IMM) out_.compared = PlainRegister(operands_[0]);
        out_.compared_with = operands_.back().imm;
        return true;
      case ARM_INS_CMN:
      case ARM_INS_TST:
      case ARM_INS_TEQ:
        return true;
      default:
        return Multiple() || Single() || Arithmetic();
    }
  }

 private:
  uint64_t Pc() const { return at_.address + (at_.thumb ? 4 : 8); }

  bool GoTo(Flow flow, bool thumb) {
    out_.flow = flow;
    const cs_arm_op& last = operands_.back();
    if (last.type == ARM_OP_IMM) out_.targets = {{static_cast<uint32_t>(last.imm), thumb}};
    return true;
  }

  bool BranchToRegister() {
    const int reg = PlainRegister(operands_[0]);
    if (reg == kPc) {
      out_.flow = Flow::kJump;
      out_.targets = {{Pc() & ~uint64_t{3}, false}};
    } else if (reg == kLr || !at_.thumb || !WordTable()) {
      out_.Add(kAdd, kPc, reg, 0);
    }
    return true;
  }

  // A large Thumb switch adds an entry to its table's address and branches there. The table
  // follows, and its entries are small odd numbers, unlike the literals that may follow a tail
  // call.
  bool WordTable() {
    constexpr size_t kFewestCases = 4;
    constexpr int32_t kLargestFunction = 1 << 18;
    const uint64_t start = (at_.address + 2 + 3) & ~uint64_t{3};
    uint64_t end = UINT64_MAX;
    for (ByteReader table = ByteReader(code_).At(start - at_.address);
         at_.address + table.position() < end;) {
      const int32_t entry = table.S32();
      if (entry % 2 == 0 || entry < -kLargestFunction || entry > kLargestFunction) break;
      out_.targets.push_back({start + entry - 1, true});
      if (entry > 0) end = std::min(end, start + entry - 1);
    }
    if (out_.targets.size() < kFewestCases) out_.targets.clear();
    if (!out_.targets.empty()) out_.flow = Flow::kJump;
    return !out_.targets.empty();
  }

  // The table follows the instruction, and ends before the nearest case at the latest.
  bool TableBranch(int entry_size) {
    out_.flow = Flow::kIndirectJump;
    if (NumberOf(operands_[0].mem.base) != kPc) return true;
    out_.table_index = NumberOf(operands_[0].mem.index);
    ByteReader table = ByteReader(code_).At(4);
    for (uint64_t end = UINT64_MAX; table.ok() && table.position() - 4 < end;) {
      const uint64_t offset = uint64_t{2} * (entry_size == 1 ? table.U8() : table.U16());
      if (offset < table.position() - 4) break;  // The byte that pads the table.
      end = std::min(end, offset);
      out_.targets.push_back({Pc() + offset, true});
      out_.flow = Flow::kJump;
    }
    return true;
  }

  bool Multiple() {
    const bool stack =
        id_ == ARM_INS_PUSH || id_ == ARM_INS_POP || id_ == ARM_INS_VPUSH || id_ == ARM_INS_VPOP;
    const auto is_one_of = [&](std::initializer_list<arm_insn> ids) {
      return std::find(ids.begin(), ids.end(), id_) != ids.end();
    };
    const bool load = is_one_of({ARM_INS_POP, ARM_INS_VPOP, ARM_INS_LDM, ARM_INS_LDMDB,
                                 ARM_INS_LDMDA, ARM_INS_LDMIB, ARM_INS_VLDMIA, ARM_INS_VLDMDB});
    const bool store = is_one_of({ARM_INS_PUSH, ARM_INS_VPUSH, ARM_INS_STM, ARM_INS_STMDB,
                                  ARM_INS_STMDA, ARM_INS_STMIB, ARM_INS_VSTMIA, ARM_INS_VSTMDB});
    if (!load && !store) return false;
    const bool down = is_one_of({ARM_INS_PUSH, ARM_INS_VPUSH, ARM_INS_LDMDB, ARM_INS_STMDB,
                                 ARM_INS_LDMDA, ARM_INS_STMDA, ARM_INS_VLDMDB, ARM_INS_VSTMDB});
    const bool one_up = is_one_of({ARM_INS_LDMIB, ARM_INS_STMIB, ARM_INS_LDMDA, ARM_INS_STMDA});

    const int base = stack ? kSp : PlainRegister(operands_[0]);
    const auto list = operands_.subspan(stack ? 0 : 1);
    if (list.empty()) return false;
    const bool doubles = list[0].reg >= ARM_REG_D0 && list[0].reg <= ARM_REG_D31;
    const int64_t size = std::ssize(list) * (doubles ? 8 : 4);
    int64_t offset = (down ? -size : 0) + (one_up ? 4 : 0);
    std::optional<int64_t> offset_of_base;
    for (const cs_arm_op& operand : list) {
      const int reg = PlainRegister(operand);
      if (load && reg == base) {
        offset_of_base = offset;
      } else if (reg != kNoRegister) {
        out_.Add(load ? kLoad : kStore, !load && reg == kPc ? kNoRegister : reg, base, offset);
      }
      offset += 4;
    }
    if (offset_of_base) {
      out_.Add(kLoad, base, base, *offset_of_base);
    } else if (stack || arm_.writeback) {
      out_.Add(kAdd, base, base, down ? -size : size);
    }
    return true;
  }

  bool Single() {
    const auto memory =
        std::find_if(operands_.begin(), operands_.end(),
                     [](const cs_arm_op& operand) { return operand.type == ARM_OP_MEM; });
    if (memory == operands_.end()) return false;
    const int base = NumberOf(memory->mem.base);
    const bool indexed = memory->mem.index != ARM_REG_INVALID;
    if (base == kPc && !indexed) out_.literal = (Pc() & ~uint64_t{3}) + memory->mem.disp;
    const bool load = id_ == ARM_INS_LDR || id_ == ARM_INS_LDRD;
    const bool after = memory + 1 != operands_.end();
    if (!(load || id_ == ARM_INS_STR || id_ == ARM_INS_STRD) || base == kPc || indexed ||
        (after && memory[1].type != ARM_OP_IMM)) {
      // Capstone leaves out the base of some forms with write-back.
      if (after || arm_.writeback) out_.clobbered = Bit(base);
      return false;
    }

    int64_t offset = memory->mem.disp;
    for (auto operand = operands_.begin(); operand != memory; ++operand, offset += 4) {
      const int reg = PlainRegister(*operand);
      if (load && reg == base && operand + 1 != memory) {
        out_.clobbered = Bit(reg);
      } else {
        out_.Add(load ? kLoad : kStore, reg, base, offset);
      }
    }
    if (after) {
      out_.Add(kAdd, base, base, memory[1].subtracted ? -std::abs(memory[1].imm) : memory[1].imm);
    } else if (arm_.writeback) {
      out_.Add(kAdd, base, base, memory->mem.disp);
    }
    return true;
  }

  bool Arithmetic() {
    if (operands_.size() < 2 || operands_.size() > 3) return false;
    const int to = PlainRegister(operands_[0]);
    const int from = PlainRegister(operands_[operands_.size() - 2]);
    const cs_arm_op& last = operands_.back();
    const int last_register = PlainRegister(last);
    const bool immediate = last.type == ARM_OP_IMM;
    const bool add = id_ == ARM_INS_ADD || id_ == ARM_INS_ADDW;
    if (to == kNoRegister || from == kNoRegister || last_register == kPc) return false;
    if (to == kPc && add && !at_.thumb && from == kPc && last.type == ARM_OP_REG)
      return BranchTable();
    if (from == kPc && id_ != ARM_INS_MOV) return false;

    if ((id_ == ARM_INS_MOV || id_ == ARM_INS_MOVW) && operands_.size() == 2) {
      if (immediate) out_.Add(kConstant, to, kNoRegister, last.imm);
      if (last_register != kNoRegister) out_.Add(kAdd, to, last_register, 0);
      out_.is_padding = to == last_register;
    } else if (add || id_ == ARM_INS_SUB || id_ == ARM_INS_SUBW) {
      if (immediate) out_.Add(kAdd, to, from, add ? last.imm : -int64_t{last.imm});
      if (last_register != kNoRegister)
        out_.Add(add ? kAddRegister : kSubtractRegister, to, from, last_register);
    }
    if (id_ == ARM_INS_BIC && to == kSp && immediate) out_.Add(kAlign, to, from, 0);
    return !out_.operations.empty();
  }

  // `add pc, pc, rN, lsl #2` skips into a run of branches. Hand-written code skips into an unrolled
  // loop in the same way, and the loop's start then leads through every target.
  bool BranchTable() {
    out_.flow = Flow::kJump;
    for (ByteReader table = ByteReader(code_).At(8); table.U32() >> 24 == 0xea;) {
      out_.targets.push_back({at_.address + table.position() - 4, false});
    }
    if (out_.targets.empty()) out_.targets = {{Pc(), false}};
    return true;
  }

  const unsigned id_;
  const cs_arm& arm_;
  const std::span<const cs_arm_op> operands_;
  const CodeAddress at_;
  const Bytes code_;
  DecodedInstruction& out_;
};

// Any instruction can write the PC. It is a return if the value comes from LR or off the stack.
void ClassifyWriteToPc(DecodedInstruction& out) {
  if (out.flow != Flow::kNext) return;
  if (out.clobbered & Bit(kPc)) out.flow = Flow::kIndirectJump;
  for (const Operation& operation : out.operations) {
    if (operation.reg != kPc || operation.kind == kStore) continue;
    constexpr int kFp = 11;
    const bool returns =
        operation.kind == kLoad
            ? operation.base == kSp ||
                  (operation.base == kFp && operation.offset == -4 && out.operations.size() > 2)
            : operation.base == kLr;
    out.flow = returns ? Flow::kReturn : Flow::kIndirectJump;
  }
}

class Armv7Decoder final : public Decoder {
 public:
  std::optional<DecodedInstruction> Decode(CodeAddress at, Bytes code) override {
    if (at.address % (at.thumb ? 2 : 4) != 0) return std::nullopt;
    // Capstone would apply an IT to whatever it decodes next, wherever that is.
    if (const uint16_t first = ByteReader(code).U16(); at.thumb && IsIfThen(first)) {
      return DecodedInstruction{.size = 2, .if_then = static_cast<uint8_t>(first)};
    }
    constexpr uint32_t kMovLrPc = 0xe1a0e00f;  // With the jump after it, a call from before blx.
    if (!at.thumb && ByteReader(code).U32() == kMovLrPc)
      return DecodedInstruction{.size = 8, .flow = Flow::kCall};

    Capstone& capstone = at.thumb ? thumb_ : arm_;
    const cs_insn* instruction = capstone.Decode(at.address, code);
    if (instruction == nullptr) return std::nullopt;
    DecodedInstruction out = {.size = static_cast<uint8_t>(instruction->size)};
    const arm_cc condition = instruction->detail->arm.cc;
    if (condition != ARM_CC_INVALID) out.condition = condition - ARM_CC_EQ;
    if (!Translation(*instruction, at, code, out).Translate())
      out.clobbered |= capstone.Written(NumberOf);
    ClassifyWriteToPc(out);
    return out;
  }

  std::string Disassemble(CodeAddress at, Bytes code) override {
    return Capstone(CS_ARCH_ARM, at.thumb ? CS_MODE_THUMB : CS_MODE_ARM)
        .Disassemble(at.address, code);
  }

  std::span<const int> call_sizes() const override {
    static constexpr std::array kSizes = {4, 2, 8};
    return kSizes;
  }

 private:
  static bool IsIfThen(uint16_t first) { return first >> 8 == 0xbf && (first & 0xf) != 0; }

  Capstone arm_{CS_ARCH_ARM, CS_MODE_ARM};
  Capstone thumb_{CS_ARCH_ARM, CS_MODE_THUMB};
};

}  // namespace

std::unique_ptr<Decoder> MakeArmDecoder(const Architecture& /*arch*/) {
  return std::make_unique<Armv7Decoder>();
}

}  // namespace truestack
