#include "golden/audit/analysis/path_state.h"

#include <algorithm>

namespace truestack::audit {
namespace {

// A value's number has its base in the top bits of 32, and its offset from the middle of the rest.
constexpr int kBaseShift = 25;
constexpr int64_t kMiddle = 1 << 24;
constexpr uint64_t kFirstOfVectors = uint64_t{100} << kBaseShift;
constexpr Contents kSomethingElse = {uint64_t{120} << kBaseShift};

std::optional<Contents> NumberOf(Value value) {
  if (!value.known() || std::abs(value.offset) >= kMiddle / 2) return std::nullopt;
  const uint64_t base = 2 * value.base + (value.loaded ? 2 : 1);
  return Contents{(base << kBaseShift) + kMiddle + value.offset};
}

Value ValueOf(uint64_t number) {
  const uint64_t base = (number >> kBaseShift) - 1;
  if (base >= uint64_t{2} * Value::kUnknown) return {};
  return {static_cast<uint8_t>(base / 2), base % 2 == 1,
          static_cast<int32_t>(number % (2 * kMiddle) - kMiddle)};
}

Contents NumberOfVector(int vector) { return {kFirstOfVectors + uint64_t{16} * vector}; }

}  // namespace

std::optional<PathState> PathState::FromRow(const TableRow& row, const Architecture& arch) {
  const Rule& rule = row.rule;
  if (rule.stop || rule.is_signal_frame || rule.cfa_is_expression ||
      rule.cfa_register >= kMaxRegisters)
    return std::nullopt;
  PathState state(arch);
  state.rests_on_table = state.is_blind_ = true;
  state.signing_of_lr_ = state.signing_of_copy_ = row.signing;
  const Value cfa = CfaAtEntry(arch).Plus(arch.register_save_area);
  std::array<Value, kMaxRegisters> registers;
  for (int reg = 0; reg < kMaxRegisters; ++reg) {
    if ((arch.callee_saved & Bit(reg)) && rule.Find(reg) == nullptr)
      registers[reg] = Value::Initial(reg);
  }
  const auto place = [&](const Location& location, Value value) {
    if (location.kind == Location::kInRegister && location.operand < kMaxRegisters)
      registers[location.operand] = value;
    if (location.is_slot()) state.machine.Store(cfa.Plus(location.operand), value);
  };
  place(rule.return_address, ReturnAddressAtEntry(arch));
  for (const Location& location : rule.saved) {
    if (location.reg == arch.sp) place(location, CfaAtEntry(arch));
    if (location.reg < kMaxRegisters && (arch.callee_saved & Bit(location.reg)))
      place(location, Value::Initial(location.reg));
    if (location.reg < kFirstVector) continue;
    const int vector = location.reg - kFirstVector;
    state.unknown_vectors_ |= Bit(vector);
    if (location.is_slot()) state.vector_slots_.push_back({vector, cfa.Plus(location.operand)});
  }
  registers[rule.cfa_register] = cfa.Plus(-int64_t{rule.cfa_offset});
  for (int reg = 0; reg < kMaxRegisters; ++reg) state.machine.Assign(reg, registers[reg]);
  return state;
}

Value PathState::ValueAtEntry(int item) const {
  if (item == kReturnItem) return ReturnAddressAtEntry(*arch_);
  const int number = KeptRegisters::Of(*arch_).OfItem(item).number;
  return number == arch_->sp ? CfaAtEntry(*arch_) : Value::Initial(number);
}

void PathState::OverwriteVector(int vector) {
  const bool was_intact = ((changed_vectors_ | unknown_vectors_) & Bit(vector)) == 0;
  const int item = KeptRegisters::Of(*arch_).ItemOf(kFirstVector + vector);
  if (was_intact && !is_blind_ && !IsInSomeSlot(item)) destroyed_ |= Bit(item) & ~elsewhere_;
  changed_vectors_ |= Bit(vector);
  unknown_vectors_ &= ~Bit(vector);
}

void PathState::Transfer(const SideEffects::Transfer& transfer) {
  Value first =
      transfer.base == kNoRegister ? Value() : machine[transfer.base].Plus(transfer.offset);
  if (transfer.index != kNoRegister) {
    Value index = machine[transfer.index];
    if (first.IsOffsetFrom(Value::kZero)) std::swap(first, index);
    first = index.IsOffsetFrom(Value::kZero) ? first.Plus(index.offset) : Value();
  }
  const bool is_followed = first.IsOffsetFrom(arch_->sp) || first.IsOffsetFrom(Value::kAlignedSp);
  for (int i = 0; i < transfer.count; ++i) {
    const int vector = transfer.vectors[i];
    if (vector < 0) continue;
    const VectorSlot slot = {vector, first.Plus(int64_t{i} * transfer.size)};
    const bool is_saved_there = std::ranges::count(vector_slots_, slot) > 0;
    if (!transfer.is_load) {
      if (changed_vectors_ & Bit(vector)) continue;
      if (!is_followed || (unknown_vectors_ & Bit(vector))) {
        is_blind_ = true;
      } else if (!is_saved_there) {
        vector_slots_.push_back(slot);
      }
    } else if (is_saved_there) {
      changed_vectors_ &= ~Bit(vector);
      unknown_vectors_ &= ~Bit(vector);
    } else {
      OverwriteVector(vector);
      // It may have come back by a pointer that has been lost track of.
      if (!is_followed || is_blind_) unknown_vectors_ |= Bit(vector);
    }
  }
}

void PathState::NoteEffects(const Meaning& meaning) {
  const SideEffects& effects = meaning.effects;
  is_blind_ |= !effects.is_known && !meaning.signing && !meaning.instruction->is_padding &&
               meaning.instruction->operations.empty();
  if (effects.transfer.count > 0) Transfer(effects.transfer);
  ForEachItem(effects.overwritten, [&](int vector) { OverwriteVector(vector); });
  if (!effects.is_known) unknown_vectors_ |= changed_vectors_;
}

void PathState::NoteSigning(const Meaning& meaning) {
  if (meaning.signing) signing_of_lr_ = meaning.signing;
  for (const Operation& operation : meaning.instruction->operations) {
    const int copied = operation.kind == Operation::kStore ? operation.reg : operation.base;
    if (copied == arch_->lr && machine[copied] == return_address_)
      signing_of_copy_ = signing_of_lr_;
    if (operation.reg == arch_->lr && copied != arch_->lr) signing_of_lr_ = signing_of_copy_;
  }
}

void PathState::NoteOverwritten(int reg) {
  const int item = KeptRegisters::Of(*arch_).ItemOf(reg);
  bool has_copy = is_blind_ || IsInSomeSlot(item);
  for (int other = 0; other < kMaxRegisters && !has_copy; ++other)
    has_copy = machine[other].IsOffsetFrom(reg);
  if (!has_copy) destroyed_ |= Bit(item) & ~elsewhere_;
}

void PathState::Execute(const Meaning& meaning) {
  if (meaning.only_computes && meaning.sets == 0) return;
  const DecodedInstruction& instruction = *meaning.instruction;
  if (!meaning.only_computes) NoteEffects(meaning);
  if (arch_->signing_after != nullptr) NoteSigning(meaning);
  bool stores_on_stack = false;
  for (const Operation& operation :
       std::span(instruction.operations)
           .first(meaning.stores ? instruction.operations.size() : 0)) {
    const bool is_store = operation.kind == Operation::kStore;
    const bool is_on_stack = !is_store || machine[operation.base].IsOffsetFrom(arch_->sp) ||
                             machine[operation.base].IsOffsetFrom(Value::kAlignedSp);
    stores_on_stack |= is_on_stack;
    is_blind_ |=
        !is_on_stack && operation.reg != kNoRegister && MattersToTables(machine[operation.reg]);
  }
  uint64_t intact = 0;
  ForEachItem(meaning.sets & arch_->callee_saved, [&](int reg) {
    if (machine[reg] == Value::Initial(reg)) intact |= Bit(reg);
  });

  machine.Execute(instruction);

  useless_ &= ~meaning.sets;
  fresh_ |= meaning.sets;
  // Locals would only slow the analysis down. But the slot that a call filled must stay
  // overwritten.
  if (stores_on_stack) {
    machine.ForgetSlots([&](Value address, Value value) {
      return !MattersToTables(value) && (arch_->has_lr() || address != Value::Initial(arch_->sp));
    });
  }
  ForEachItem(intact, [&](int reg) { NoteOverwritten(reg); });
}

void PathState::ForgetScratch() {
  ForEachItem(std::exchange(fresh_, 0) & (Bit(kMaxRegisters) - 1), [&](int reg) {
    const Value value = machine[reg];
    // A frame's size may wait in a register.
    if (value.IsOffsetFrom(Value::kZero) ? std::abs(value.offset) >= 2048
                                         : !value.known() || MattersToTables(value))
      return;
    if (!value.loaded && !rests_on_table) useless_ |= Bit(reg) & ~arch_->callee_saved;
    machine.Assign(reg, {});
  });
}

bool PathState::Join(const PathState& other) {
  const auto summary = [&] {
    return std::tuple(rests_on_table, wrong, suspected, is_blind_, destroyed_, changed_vectors_,
                      unknown_vectors_, vector_slots_.size(), signing_of_lr_, signing_of_copy_);
  };
  const auto before = summary();
  // A path from the entry vouches for the code, whatever else leads there.
  rests_on_table &= other.rests_on_table;
  wrong |= other.wrong;
  suspected |= other.suspected;
  destroyed_ &= other.destroyed_;
  unknown_vectors_ |= other.unknown_vectors_ | (changed_vectors_ ^ other.changed_vectors_);
  changed_vectors_ |= other.changed_vectors_;
  const auto lacks = [&](const VectorSlot& slot) {
    return std::ranges::count(other.vector_slots_, slot) == 0;
  };
  vector_slots_.erase(std::remove_if(vector_slots_.begin(), vector_slots_.end(), lacks),
                      vector_slots_.end());
  if (signing_of_lr_ != other.signing_of_lr_) signing_of_lr_.reset();
  if (signing_of_copy_ != other.signing_of_copy_) signing_of_copy_.reset();
  // That alone is not worth following the paths again for.
  const bool has_changed = machine.Join(other.machine) || summary() != before;
  is_blind_ |= other.is_blind_;
  useless_ &= other.useless_;
  if (has_changed) sound_row = nullptr;
  return has_changed;
}

bool PathState::HasKept(int item) const {
  const int number = item == kReturnItem ? arch_->return_register()
                                         : KeptRegisters::Of(*arch_).OfItem(item).number;
  if (number < kFirstVector) return machine[number] == ValueAtEntry(item);
  return ((changed_vectors_ | unknown_vectors_) & Bit(number - kFirstVector)) == 0;
}

bool PathState::IsInSomeSlot(int item) const {
  const int number = item == kReturnItem ? 0 : KeptRegisters::Of(*arch_).OfItem(item).number;
  if (number >= kFirstVector)
    return !arch_->vectors[number - kFirstVector].field_shift &&
           std::ranges::count(vector_slots_, number - kFirstVector, &VectorSlot::vector) > 0;
  return machine.FindSlot(ValueAtEntry(item), arch_->sp) ||
         machine.FindSlot(ValueAtEntry(item), Value::kAlignedSp);
}

PathState::View::View(const PathState& state, bool during_call)
    : ObservedFrame(*state.arch_), state_(state), during_call_(during_call) {
  callers_sp = NumberOf(CfaAtEntry(arch))->low;
  cfa = callers_sp + arch.register_save_area;
  return_address = NumberOf(ReturnAddressAtEntry(arch))->low;
}

std::optional<Contents> PathState::View::Now(int number) const {
  if (during_call_ && number == arch.lr) return kSomethingElse;
  if (number >= kFirstVector) {
    const int vector = number - kFirstVector;
    if ((state_.unknown_vectors_ & Bit(vector)) || arch.vectors[vector].field_shift)
      return std::nullopt;
    return (state_.changed_vectors_ & Bit(vector)) ? kSomethingElse : NumberOfVector(vector);
  }
  if (number >= kMaxRegisters) return std::nullopt;
  // What was loaded from a place that is not followed may be anything.
  const Value value = state_.machine[number];
  if (!value.known() && (state_.useless_ & Bit(number))) return kSomethingElse;
  return value.loaded && !state_.MattersToTables(value) ? std::nullopt : NumberOf(value);
}

std::optional<Contents> PathState::View::OfCaller(int number) const {
  if (number < kFirstVector) return NumberOf(Value::Initial(number));
  const int vector = number - kFirstVector;
  return arch.vectors[vector].field_shift ? std::nullopt : std::optional(NumberOfVector(vector));
}

std::optional<Contents> PathState::View::Load(uint64_t address, int /*size*/) const {
  const Value place = ValueOf(address);
  if (!place.known() || place.loaded) return std::nullopt;
  for (const VectorSlot& slot : state_.vector_slots_) {
    if (slot.address == place) return NumberOfVector(slot.vector);
  }
  const Value value = state_.machine.Load(place);
  if (state_.MattersToTables(value)) return NumberOf(value);
  const bool is_followed = place.base == arch.sp || place.base == Value::kAlignedSp;
  const bool was_joined_away = !value.known() && place.base == arch.sp;
  return state_.is_blind_ || !is_followed || was_joined_away ? std::nullopt
                                                             : std::optional(kSomethingElse);
}

std::optional<Signing> PathState::View::SigningOf(uint64_t word, const Location& place) const {
  if (word != return_address) return std::nullopt;
  return place.kind == Location::kInRegister && place.operand == arch.lr ? state_.signing_of_lr_
                                                                         : state_.signing_of_copy_;
}

}  // namespace truestack::audit
