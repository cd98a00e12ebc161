#include "unwind/engine/tables/dwarf/expression.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace truestack {
namespace {

class Evaluator {
 public:
  Evaluator(ByteReader code, const Architecture& arch, const Registers& registers,
            WordReader memory)
      : code_(code), arch_(arch), registers_(registers), memory_(memory) {}

  std::optional<Stop> Run(std::optional<uint64_t> first, uint64_t& result) {
    if (first) Push(*first);
    for (int steps = 0; !code_.done() && !failure_; ++steps) {
      if (steps == kMaxExpressionSteps) return Stop::kBadTable;
      Execute(code_.U8());
    }
    result = Pop();
    return code_.ok() ? failure_ : Stop::kBadTable;
  }

 private:
  void Fail(Stop reason) { failure_ = failure_.value_or(reason); }

  void Push(uint64_t value) {
    if (depth_ == stack_.size()) return Fail(Stop::kBadTable);
    stack_[depth_++] = value & arch_.word_mask();
  }

  uint64_t Peek(size_t index) {
    if (index < depth_) return stack_[depth_ - 1 - index];
    Fail(Stop::kBadTable);
    return 0;
  }

  uint64_t Pop() {
    const uint64_t value = Peek(0);
    if (depth_ > 0) --depth_;
    return value;
  }

  int64_t Signed(uint64_t value) const {
    return arch_.word_size == 8 ? static_cast<int64_t>(value) : static_cast<int32_t>(value);
  }

  void PushRegister(uint64_t reg) {
    const int64_t offset = code_.Sleb();
    if (!registers_.Has(reg)) return Fail(Stop::kMissingRegister);
    Push(registers_[reg] + offset);
  }

  void Dereference(int size) {
    uint64_t word = 0;
    if (size < 1 || size > arch_.word_size) return Fail(Stop::kBadTable);
    if (!memory_(Pop(), word)) return Fail(Stop::kEndOfDump);
    if (arch_.byte_order == std::endian::big) word >>= 8 * (arch_.word_size - size);
    Push(word & UINT64_MAX >> 8 * (8 - size));
  }

  void Branch(bool taken) {
    const auto distance = static_cast<int16_t>(code_.U16());
    if (taken && code_.ok()) code_ = code_.At(code_.position() + distance);
  }

  void Execute(uint8_t op) {
    if (op >= DW_OP_lit0 && op <= DW_OP_lit31) return Push(op - DW_OP_lit0);
    if (op >= DW_OP_breg0 && op <= DW_OP_breg31) return PushRegister(op - DW_OP_breg0);
    // clang-format off
    switch (op) {
      case DW_OP_nop:         return;
      case DW_OP_bregx:       return PushRegister(arch_.RegisterOfColumn(code_.Uleb()));
      case DW_OP_deref:       return Dereference(arch_.word_size);
      case DW_OP_deref_size:  return Dereference(code_.U8());
      case DW_OP_const1u:     return Push(code_.U8());
      case DW_OP_const1s:     return Push(static_cast<int8_t>(code_.U8()));
      case DW_OP_const2u:     return Push(code_.U16());
      case DW_OP_const2s:     return Push(static_cast<int16_t>(code_.U16()));
      case DW_OP_const4u:     return Push(code_.U32());
      case DW_OP_const4s:     return Push(code_.S32());
      case DW_OP_const8u:
      case DW_OP_const8s:     return Push(code_.U64());
      case DW_OP_constu:      return Push(code_.Uleb());
      case DW_OP_consts:      return Push(code_.Sleb());
      case DW_OP_dup:         return Push(Peek(0));
      case DW_OP_over:        return Push(Peek(1));
      case DW_OP_pick:        return Push(Peek(code_.U8()));
      case DW_OP_drop:        return static_cast<void>(Pop());
      case DW_OP_swap:        return Rotate(2);
      case DW_OP_rot:         return Rotate(3);
      case DW_OP_abs:         return Push(Signed(Peek(0)) < 0 ? -Pop() : Pop());
      case DW_OP_neg:         return Push(-Pop());
      case DW_OP_not:         return Push(~Pop());
      case DW_OP_plus_uconst: return Push(Pop() + code_.Uleb());
      case DW_OP_skip:        return Branch(true);
      case DW_OP_bra:         return Branch(Pop() != 0);
      default:                break;
    }
    // clang-format on
    const uint64_t right = Pop();
    const std::optional<uint64_t> value = Combine(op, Pop(), right);
    if (!value) return Fail(Stop::kBadTable);
    Push(*value);
  }

  // Sinks the top entry under the next `count - 1`.
  void Rotate(size_t count) {
    if (count > depth_) return Fail(Stop::kBadTable);
    uint64_t* end = stack_.data() + depth_;
    std::rotate(end - count, end - 1, end);
  }

  std::optional<uint64_t> Combine(uint8_t op, uint64_t a, uint64_t b) const {
    if ((op == DW_OP_div || op == DW_OP_mod) && b == 0) return std::nullopt;
    // clang-format off
    switch (op) {
      case DW_OP_plus:  return a + b;
      case DW_OP_minus: return a - b;
      case DW_OP_mul:   return a * b;
      case DW_OP_div:   return Signed(b) == -1 ? -a : Signed(a) / Signed(b);
      case DW_OP_mod:   return a % b;
      case DW_OP_and:   return a & b;
      case DW_OP_or:    return a | b;
      case DW_OP_xor:   return a ^ b;
      case DW_OP_shl:   return b < 64 ? a << b : 0;
      case DW_OP_shr:   return b < 64 ? a >> b : 0;
      case DW_OP_shra:  return Signed(a) >> std::min<uint64_t>(b, 63);
      case DW_OP_eq:    return a == b;
      case DW_OP_ne:    return a != b;
      case DW_OP_lt:    return Signed(a) < Signed(b);
      case DW_OP_le:    return Signed(a) <= Signed(b);
      case DW_OP_gt:    return Signed(a) > Signed(b);
      case DW_OP_ge:    return Signed(a) >= Signed(b);
      default:          return std::nullopt;
    }
    // clang-format on
  }

  ByteReader code_;
  const Architecture& arch_;
  const Registers& registers_;
  const WordReader memory_;
  std::array<uint64_t, kMaxExpressionDepth> stack_;
  size_t depth_ = 0;
  std::optional<Stop> failure_;
};

}  // namespace

std::optional<Stop> EvaluateExpression(ByteReader code, const Architecture& arch,
                                       const Registers& registers, WordReader memory,
                                       std::optional<uint64_t> first, uint64_t& result) {
  return Evaluator(code, arch, registers, memory).Run(first, result);
}

}  // namespace truestack
