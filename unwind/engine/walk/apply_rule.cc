#include "unwind/engine/walk/apply_rule.h"

#include "unwind/engine/tables/dwarf/expression.h"

namespace truestack {
namespace {

class RuleEvaluation {
 public:
  RuleEvaluation(const Rule& rule, const Architecture& arch, const StackDump& dump,
                 const Registers& registers)
      : rule_(rule),
        arch_(arch),
        dump_(dump),
        registers_(registers),
        word_mask_(arch.word_mask()),
        sp_(registers.Has(arch.sp) ? registers[arch.sp] : dump.start()) {}

  uint64_t cfa() const { return cfa_; }
  Stop failure() const { return failure_; }

  bool FindCfa() {
    if (rule_.cfa_is_expression) return Evaluate(rule_.cfa_offset, std::nullopt, cfa_);
    if (rule_.cfa_from_record && registers_.Has(arch_.fp) &&
        registers_[arch_.fp] >= sp_ - arch_.usual_record().next) {
      cfa_ = (registers_[arch_.fp] + *rule_.cfa_from_record) & word_mask_;
      return true;
    }
    if (!ReadRegister(rule_.cfa_register, cfa_)) return FindCfaByBackChain();
    cfa_ = (cfa_ + rule_.cfa_offset) & word_mask_;
    return true;
  }

  // Nearly every location is a slot, so that case is kept small enough to inline.
  bool Recover(const Location& location, uint64_t& value) {
    const uint64_t address = (cfa_ + location.operand) & word_mask_;
    if (location.is_slot() && address >= sp_) [[likely]]
      return ReadStack(address, value);
    return RecoverUnusual(location, address, value);
  }

 private:
  [[gnu::noinline]] bool RecoverUnusual(const Location& location, uint64_t address,
                                        uint64_t& value) {
    switch (location.kind) {
      case Location::kPushed:
        return ReadRegister(location.reg, value);
      case Location::kAtCfa:
        return ReadStack(address, value);
      case Location::kInRegister:
        return ReadRegister(location.operand, value);
      case Location::kCfaPlus:
        value = address;
        return true;
      case Location::kAtExpression:
        if (!Evaluate(location.operand, cfa_, address)) return false;
        // In a realigned frame, GCC goes on locating the frame pointer through itself after it is
        // popped. The slot then lies outside the frame.
        if (!rule_.is_signal_frame && (address < sp_ || address >= cfa_ + arch_.linkage_area))
          return ReadRegister(location.reg, value);
        return ReadStack(address, value);
      case Location::kExpression:
        return Evaluate(location.operand, cfa_, value);
      case Location::kUndefined:
        break;
    }
    return Fail(Stop::kMissingRegister);
  }

  // A frame pointer is lost while a callee keeps it in the red zone, which no sample holds. A
  // function that has one has a frame, and the ABI keeps that frame's back chain at SP.
  [[gnu::noinline]] bool FindCfaByBackChain() {
    return arch_.back_chain && (arch_.callee_saved & Bit(rule_.cfa_register)) != 0 &&
           registers_.Has(arch_.sp) && ReadStack(sp_, cfa_);
  }

  bool Fail(Stop reason) {
    failure_ = reason;
    return false;
  }

  bool ReadRegister(int reg, uint64_t& value) {
    if (!registers_.Has(reg)) return Fail(Stop::kMissingRegister);
    value = registers_[reg];
    return true;
  }

  bool ReadStack(uint64_t address, uint64_t& value) {
    return dump_.ReadWord(address, value) || Fail(Stop::kEndOfDump);
  }

  [[gnu::noinline]] bool Evaluate(int32_t offset, std::optional<uint64_t> first, uint64_t& value) {
    ByteReader block = ByteReader(rule_.expressions, arch_.byte_order).At(offset);
    const std::optional<Stop> stop =
        EvaluateExpression(block.Slice(block.Uleb()), arch_, registers_, dump_, first, value);
    return !stop || Fail(*stop);
  }

  const Rule& rule_;
  const Architecture& arch_;
  const StackDump& dump_;
  const Registers& registers_;
  const uint64_t word_mask_;
  const uint64_t sp_;
  uint64_t cfa_ = 0;
  Stop failure_ = Stop::kBadTable;
};

}  // namespace

std::optional<Stop> ApplyRule(const Rule& rule, const Architecture& arch, const StackDump& dump,
                              Registers& registers) {
  RuleEvaluation step(rule, arch, dump, registers);
  uint64_t pc = 0;
  if (!step.FindCfa() || !step.Recover(rule.return_address, pc)) return step.failure();

  // Only a function that keeps its return address in a register, or in its caller's linkage area,
  // can have an empty frame.
  if (!rule.is_signal_frame && registers.Has(arch.sp)) {
    // A step uses LR up, so it may hold the PC itself, as when a call's target directly follows it.
    const bool from_lr =
        rule.return_address.kind == Location::kInRegister && rule.return_address.operand == arch.lr;
    const bool is_in_frame = rule.return_address.kind == Location::kAtCfa &&
                             (rule.return_address.operand < 0 || arch.linkage_area == 0);
    const bool may_be_empty = !is_in_frame && (from_lr || pc != registers[arch.pc]);
    if (step.cfa() < registers[arch.sp] + (may_be_empty ? 0 : 1)) return Stop::kNoProgress;
  }

  // Locations refer to the callee's registers, so all are read before any is written. One that
  // cannot be read matters only if a later rule needs it.
  std::array<uint64_t, kMaxRegisters> values;
  uint64_t lost = 0;
  for (const Location& location : rule.saved) {
    if (!step.Recover(location, values[location.reg])) lost |= Bit(location.reg);
  }
  if ((lost & Bit(arch.sp)) != 0) return step.failure();
  if (rule.loses_registers) registers.Forget(UINT64_MAX);
  registers.Set(arch.sp, step.cfa());
  for (const Location& location : rule.saved) registers.Set(location.reg, values[location.reg]);
  // A step uses up the register that the call linked in.
  const bool is_private = rule.return_address.reg == arch.alternate_lr;
  if (!rule.is_signal_frame) lost |= is_private ? Bit(arch.alternate_lr) : arch.lr_mask();
  registers.Forget(lost);
  registers.Set(arch.pc, pc);
  return std::nullopt;
}

}  // namespace truestack
