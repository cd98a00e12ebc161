// Decodes RVA23, which Capstone 4 lacks. A standard major opcode tells which register an
// instruction writes, so those of later extensions are passed over too.
#include "unwind/arch/decoder.h"

#include <fmt/format.h>

#include <array>

#include "unwind/arch/riscv64/encoding.h"

namespace truestack {
namespace {

using namespace riscv;  // NOLINT(google-build-using-namespace): most of its names follow.
using enum Operation::Kind;

// A far call or jump is `auipc` and then `jalr`, and is taken as one `jal` so that it has a target.
std::optional<Fields> ReadFused(ByteReader in) {
  const std::optional<Fields> first = ReadFields(in);
  if (!first || first->opcode != kOpAuipc || first->rd == kZero) return first;
  const std::optional<Fields> jump = ReadFields(in);
  if (!jump || jump->opcode != kOpJalr || jump->rs1 != first->rd || jump->size != 4) return first;
  return Fields{kOpJal, 0, jump->rd, first->rd, kZero, first->immediate + jump->immediate, 8};
}

bool WritesInteger(const Fields& in) {
  switch (in.opcode) {
    case kOpLoadFloat:
    case kOpFence:
    case kOpStore:
    case kOpStoreFloat:
    case kOpBranch:
    case kOpVectorCrypto:
      return false;
    case kOpFloat: {
      const int64_t funct5 = in.immediate >> 2;  // Comparisons, conversions and moves.
      return funct5 == 0b10100 || funct5 == 0b11000 || funct5 == 0b11100;
    }
    case kOpVector:  // vsetvl, and the reductions to a scalar.
      return in.funct3 == 7 || (in.funct3 == 2 && (in.immediate >> 6 & 63) == 0b010000);
    default:
      return in.opcode < kOpFirstFused || in.opcode > kOpLastFused;
  }
}

// Nothing unless it is one of the few ways that compilers work out a stack address or size.
std::optional<Operation> ValueOf(const Fields& in) {
  const auto make = [&](Operation::Kind kind, int base, int64_t offset) {
    return base == kZero ? Operation{kConstant, in.rd, kNoRegister, offset}
                         : Operation{kind, in.rd, base, offset};
  };
  if (in.opcode == kOpLui) return make(kConstant, kZero, in.immediate);
  if (in.opcode == kOpLoad && in.funct3 == kDoubleword)
    return Operation{kLoad, in.rd, in.rs1, in.immediate};
  if (in.opcode == kOpImmediate && in.funct3 == kAnd && in.rd == kSp)
    return make(kAlign, in.rs1, 0);
  if (in.opcode == kOpImmediate && in.funct3 == 1 && in.immediate >= 0 && in.immediate < 64)
    return Operation{kShiftLeft, in.rd, in.rs1, in.immediate};
  if (in.funct3 != 0) return std::nullopt;
  // clang finishes a constant with addiw. With 0, that instruction truncates a variable.
  const bool finishes_constant =
      in.opcode == kOpImmediate32 && in.rd == in.rs1 && in.immediate != 0;
  if (in.opcode == kOpImmediate || finishes_constant) return make(kAdd, in.rs1, in.immediate);
  if (in.opcode != kOpRegister) return std::nullopt;
  if (in.immediate == kSubtract) return Operation{kSubtractRegister, in.rd, in.rs1, in.rs2};
  if (in.immediate != 0) return std::nullopt;
  if (in.rs1 == kZero) return make(kAdd, in.rs2, 0);
  return in.rs2 == kSp ? make(kAddRegister, kSp, in.rs1) : make(kAddRegister, in.rs1, in.rs2);
}

// ebreak, unimp and the privileged instructions, but not Zawrs's waits.
bool Traps(const Fields& in) {
  constexpr int kCycleCounter = -0x400;
  if (in.opcode != kOpSystem) return in.opcode == 0;
  if (in.funct3 == 1) return in.immediate == kCycleCounter;
  return in.funct3 == 0 && in.immediate != 0x0d && in.immediate != 0x1d;
}

void DescribeFlow(const Fields& in, uint64_t address, DecodedInstruction& out) {
  const bool links = in.rd == kRa || in.rd == kT0;
  if (in.opcode == kOpJal || in.opcode == kOpBranch) {
    out.flow = in.opcode == kOpBranch ? Flow::kBranch : links ? Flow::kCall : Flow::kJump;
    out.targets = {{address + in.immediate}};
    if (in.size == 8) out.clobbered |= Bit(in.rs1);
  } else if (in.opcode == kOpJalr) {
    // A PLT stub links in t1, to tell the loader which stub it is.
    out.flow = links ? Flow::kCall : in.rs1 == kRa ? Flow::kReturn : Flow::kIndirectJump;
    if (!links) out.Add(kAdd, kPc, in.rs1, in.immediate);
  } else if (in.opcode == kOpSystem && in.funct3 == 0 && in.immediate == 0) {
    out.is_syscall = true;
    out.clobbered |= Bit(kA0);
  } else if (Traps(in)) {
    out.flow = Flow::kTrap;
  }
}

class Riscv64Decoder final : public Decoder {
 public:
  explicit Riscv64Decoder(const Architecture& arch) : arch_(arch) {}

  std::optional<DecodedInstruction> Decode(CodeAddress at, Bytes code) override {
    const std::optional<Fields> in = ReadFused(ByteReader(code));
    if (!in || at.address % 2 != 0) return std::nullopt;
    // Zicfilp's landing pad is an auipc.
    const bool may_pad = in->opcode == kOpImmediate || in->opcode == kOpAuipc;
    DecodedInstruction out = {.size = in->size, .is_padding = may_pad && in->rd == kZero};
    DescribeFlow(*in, at.address, out);
    if (in->opcode == kOpStore && in->funct3 == kDoubleword)
      out.Add(kStore, in->rs2 == kZero ? kNoRegister : in->rs2, in->rs1, in->immediate);
    // A call's write to its link register is part of the call. One through t0 may move SP.
    out.links_in_alternate = out.flow == Flow::kCall && in->rd == kT0;
    if (out.flow == Flow::kCall) out.clobbered = out.links_in_alternate ? Bit(kSp) : 0;
    // amocas.q loads a pair.
    if (in->opcode == kOpAtomic && in->funct3 == 4 && in->rd != kZero)
      out.clobbered = Bit(in->rd | 1);
    if (out.flow == Flow::kCall || in->rd == kZero || !WritesInteger(*in)) return out;
    if (const std::optional<Operation> value = ValueOf(*in)) {
      out.operations.push_back(*value);
    } else {
      out.clobbered |= Bit(in->rd);
    }
    return out;
  }

  // Spells out what frames are made of, as full instructions, and shows the rest as numbers.
  std::string Disassemble(CodeAddress at, Bytes code) override {
    const std::optional<Fields> in = ReadFused(ByteReader(code));
    if (!in) return "(unknown instruction)";
    const auto name = [&](int reg) {
      return reg == kZero ? "zero" : arch_.DwarfRegister(reg).name;
    };
    const auto spell = [&](std::string_view mnemonics, std::string_view operands) {
      for (int i = 0; i < in->funct3 && mnemonics.find(' ') != std::string_view::npos; ++i)
        mnemonics.remove_prefix(mnemonics.find(' ') + 1);
      return fmt::format("{} ", mnemonics.substr(0, mnemonics.find(' '))) +
             fmt::format(fmt::runtime(operands), name(in->rd), name(in->rs1), name(in->rs2),
                         in->immediate, at.address + in->immediate, in->immediate >> 12 & 0xfffff);
    };
    const bool is_sum = in->opcode == kOpRegister && in->funct3 == 0;
    if (is_sum && (in->immediate & ~kSubtract) == 0)
      return spell(in->immediate == 0 ? "add" : "sub", "{0}, {1}, {2}");
    if (in->opcode == kOpImmediate && in->funct3 % 4 != 1)
      return spell("addi - slti sltiu xori - ori andi", "{0}, {1}, {3}");
    if (in->opcode == kOpLoad) return spell("lb lh lw ld lbu lhu lwu ?", "{0}, {3}({1})");
    if (in->opcode == kOpStore) return spell("sb sh sw sd ?", "{2}, {3}({1})");
    if (in->opcode == kOpBranch) return spell("beq bne ? ? blt bge bltu bgeu", "{1}, {2}, {4:#x}");
    if (in->opcode == kOpJal) return spell(in->size == 8 ? "auipc+jalr" : "jal", "{0}, {4:#x}");
    if (in->opcode == kOpJalr) return spell("jalr", "{0}, {3}({1})");
    if (in->opcode == kOpLui) return spell("lui", "{0}, {5:#x}");
    if (in->opcode == kOpAuipc) return spell("auipc", "{0}, {5:#x}");
    if (in->opcode == kOpSystem && in->funct3 == 0 && in->immediate == 0) return "ecall";
    return fmt::format(".insn {:#x}",
                       in->size == 2 ? ByteReader(code).U16() : ByteReader(code).U32());
  }

  std::span<const int> call_sizes() const override {
    static constexpr std::array kSizes = {8, 4, 2};
    return kSizes;
  }

 private:
  const Architecture& arch_;
};

}  // namespace

std::unique_ptr<Decoder> MakeRiscv64Decoder(const Architecture& arch) {
  return std::make_unique<Riscv64Decoder>(arch);
}

}  // namespace truestack
