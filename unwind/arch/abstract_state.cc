#include "unwind/arch/abstract_state.h"

#include <algorithm>

namespace truestack {
namespace {

// Bounds the cost of copying a state. Registers are saved first, so locals are what is left out.
constexpr size_t kMaxSlots = 64;
// Larger than any frame, and so small that the sum or difference of two offsets fits in 32 bits.
constexpr int64_t kMaxOffset = 1'000'000'000;

}  // namespace

Value Value::Plus(int64_t amount) const {
  if (amount == 0) return *this;
  const auto sum = static_cast<int64_t>(static_cast<uint64_t>(amount) + offset);
  if (!known() || loaded || sum < -kMaxOffset || sum > kMaxOffset) return {};
  return {base, false, static_cast<int32_t>(sum)};
}

AbstractState::AbstractState(const Architecture& arch, int32_t red_zone)
    : arch_(&arch), red_zone_(red_zone) {
  for (int reg = 0; reg < kMaxRegisters; ++reg) registers_[reg] = Value::Initial(reg);
  registers_[arch.pc] = {};
}

Value AbstractState::Load(Value address) const {
  for (const Slot& slot : slots_) {
    if (slot.address == address) return slot.value;
  }
  if (address.base >= kMaxRegisters || address.loaded) return {};
  return {address.base, true, address.offset};
}

std::optional<int32_t> AbstractState::FindSlot(Value value, uint8_t base) const {
  if (value.loaded && value.base == base && Load({base, false, value.offset}) == value)
    return value.offset;
  for (const Slot& slot : slots_) {
    if (slot.value == value && slot.address.base == base) return slot.address.offset;
  }
  return std::nullopt;
}

void AbstractState::Store(Value address, Value value) {
  const bool on_stack = address.base == arch_->sp || address.base == Value::kAlignedSp ||
                        address.base == registers_[arch_->sp].base;
  if (!address.known() || address.loaded || !on_stack) return;
  for (Slot& slot : slots_) {
    if (slot.address == address) {
      slot.value = value;
      return;
    }
  }
  if (slots_.size() < kMaxSlots) slots_.push_back({address, value});
}

void AbstractState::ForgetSlots(absl::FunctionRef<bool(Value, Value)> is_chosen) {
  const auto goes = [&](const Slot& slot) { return is_chosen(slot.address, slot.value); };
  slots_.erase(std::remove_if(slots_.begin(), slots_.end(), goes), slots_.end());
}

void AbstractState::Set(int reg, Value value) {
  // Nothing below the red zone is safe from a signal.
  if (reg == arch_->sp && !value.loaded && value.offset > registers_[reg].offset) {
    const auto popped = [&](const Slot& slot) {
      return slot.address.base == value.base && slot.address.offset < value.offset - red_zone_;
    };
    slots_.erase(std::remove_if(slots_.begin(), slots_.end(), popped), slots_.end());
  }
  registers_[reg] = value;
}

void AbstractState::Apply(const Operation& operation) {
  const Value base = operation.base == kNoRegister ? Value{} : registers_[operation.base];
  const int reg = operation.reg;
  switch (operation.kind) {
    case Operation::kAdd:
      return Set(reg, base.Plus(operation.offset));
    case Operation::kAddRegister:
    case Operation::kSubtractRegister: {
      const Value amount = registers_[operation.offset];
      const int64_t sign = operation.kind == Operation::kAddRegister ? 1 : -1;
      return Set(reg, amount.base == Value::kZero ? base.Plus(sign * amount.offset) : Value{});
    }
    case Operation::kConstant:
      return Set(reg, Value{.base = Value::kZero}.Plus(operation.offset));
    case Operation::kShiftLeft:
      return Set(reg,
                 base.base == Value::kZero && operation.offset < 32
                     ? Value{.base = Value::kZero}.Plus(int64_t{base.offset} << operation.offset)
                     : Value{});
    case Operation::kAlign:
      // A second rounding would be a different base under the same name.
      return Set(reg, base.IsOffsetFrom(arch_->sp) ? Value{.base = Value::kAlignedSp} : Value{});
    case Operation::kLoad:
      if (!base.known() && operation.base == arch_->sp && operation.offset == 0)
        return Set(reg, back_chain_);
      return Set(reg, Load(base.Plus(operation.offset)));
    case Operation::kStore:
      return Store(base.Plus(operation.offset), reg == kNoRegister ? Value{} : registers_[reg]);
    case Operation::kPushMemory:
      Set(arch_->sp, registers_[arch_->sp].Plus(-arch_->word_size));
      return Store(registers_[arch_->sp], Load(base.Plus(operation.offset)));
    case Operation::kOpenFrame: {
      back_chain_ = registers_[reg];
      const bool is_fixed = operation.base == kNoRegister || base.base == Value::kZero;
      Set(arch_->sp,
          is_fixed ? registers_[arch_->sp].Plus(operation.offset + base.offset) : Value{});
      return Store(registers_[arch_->sp], back_chain_);
    }
  }
}

void AbstractState::Execute(const DecodedInstruction& instruction) {
  for (const Operation& operation : instruction.operations) Apply(operation);
  for (uint64_t left = instruction.clobbered; left != 0; left &= left - 1)
    registers_[std::countr_zero(left)] = {};
}

void AbstractState::ReturnFromCall(uint64_t kept, int32_t popped) {
  for (int reg = 0; reg < kMaxRegisters; ++reg) {
    if (reg != arch_->sp && !(kept & Bit(reg))) registers_[reg] = {};
  }
  Set(arch_->sp, registers_[arch_->sp].Plus(popped));
}

bool AbstractState::Join(const AbstractState& other) {
  bool changed = false;
  const auto keep_if_same = [&](Value& mine, Value theirs) {
    if (!mine.known() || mine == theirs) return;
    mine = {};
    changed = true;
  };
  for (int reg = 0; reg < kMaxRegisters; ++reg)
    keep_if_same(registers_[reg], other.registers_[reg]);
  keep_if_same(back_chain_, other.back_chain_);
  if (slots_ != other.slots_) {
    for (Slot& slot : slots_) keep_if_same(slot.value, other.Load(slot.address));
  }
  return changed;
}

Value AbstractState::ReturnAddressOfCallee() const {
  return arch_->has_lr() ? registers_[arch_->lr] : Load(registers_[arch_->sp]);
}

Value ReturnAddressAtEntry(const Architecture& arch) {
  return arch.has_lr() ? Value::Initial(arch.lr)
                       : Value{.base = static_cast<uint8_t>(arch.sp), .loaded = true};
}

Value CfaAtEntry(const Architecture& arch) {
  return Value::Initial(arch.sp).Plus(arch.pushed_by_call());
}

void ForEachSuccessor(const DecodedInstruction& instruction, Position position,
                      const AbstractState& before,
                      absl::FunctionRef<void(Edge, Position, const AbstractState&)> visit) {
  const uint8_t condition = position.ConditionOf(instruction);
  Position next = {{position.at.address + instruction.size, position.at.thumb},
                   instruction.if_then != 0 ? instruction.if_then : position.NextIfThen()};

  // A conditional epilogue runs as a whole or not at all, so a path keeps to its choice.
  if (condition < kAlways) {
    const uint8_t opposite = condition ^ 1;
    if (position.holds != condition) visit(Edge::kNext, {next.at, next.if_then, opposite}, before);
    if (position.holds == opposite) return;
    if (instruction.flow == Flow::kNext) next.holds = condition;
  }

  AbstractState after = before;
  after.Execute(instruction);
  if (instruction.flow == Flow::kBranch) visit(Edge::kNext, next, after);
  switch (instruction.flow == Flow::kBranch ? instruction.taken : instruction.flow) {
    case Flow::kBranch:
    case Flow::kNext:
      visit(Edge::kNext, next, after);
      [[fallthrough]];
    case Flow::kJump:
      for (const CodeAddress& target : instruction.targets) visit(Edge::kJump, {target}, after);
      return;
    case Flow::kCall:
      return visit(instruction.is_inlined ? Edge::kNext : Edge::kCall, next, after);
    case Flow::kIndirectJump:
      return visit(Edge::kIndirect, next, after);
    case Flow::kReturn:
      return visit(Edge::kReturn, next, after);
    case Flow::kTrap:
      return;
  }
}

}  // namespace truestack
