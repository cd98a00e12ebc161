// What is known on some paths through a function: the engine's abstract state, and what an audit
// needs beside it.
#pragma once

#include "golden/audit/judge/judge.h"
#include "golden/audit/modules/meaning.h"
#include "unwind/arch/abstract_state.h"

namespace truestack::audit {

class PathState {
 public:
  // It keeps the slots below SP, since the judge knows which of those are safe.
  explicit PathState(const Architecture& arch)
      : machine(arch, /*red_zone=*/1 << 30),
        arch_(&arch),
        return_address_(ReturnAddressAtEntry(arch)) {}
  // For code that no known path reaches: the row is taken at its word. Nothing if it tells too
  // little.
  static std::optional<PathState> FromRow(const TableRow& row, const Architecture& arch);

  void Execute(const Meaning& meaning);
  // Keeps what both agree on. Returns whether this changed.
  bool Join(const PathState& other);
  // Drops the values that no table could speak of, so that fewer joins change anything.
  void ForgetScratch();

  // Whether the register, or LR, surely has what it had at the entry.
  bool HasKept(int item) const;
  bool IsInSomeSlot(int item) const;
  // Whether the caller's value is surely gone: it was overwritten, and there was no copy.
  bool HasDestroyed(int item) const { return (destroyed_ & Bit(item)) != 0; }
  // The table has these in places that are not followed, so overwriting them destroys nothing.
  void SetElsewhere(Items items) { destroyed_ &= ~(elsewhere_ = items); }

  // For Judge(). Each abstract value stands as a number, on which a table's offsets work.
  class View final : public ObservedFrame {
   public:
    View(const PathState& state, bool during_call);

    std::optional<Contents> Now(int number) const override;
    std::optional<Contents> OfCaller(int number) const override;
    std::optional<Contents> Load(uint64_t address, int size) const override;
    std::optional<Signing> SigningOf(uint64_t word, const Location& place) const override;

   private:
    const PathState& state_;
    const bool during_call_;
  };

  AbstractState machine;
  bool rests_on_table = false;  // Some path began with FromRow().
  // The last one judged, if it held and nothing that it rests on has been set since.
  const TableRow* sound_row = nullptr;
  Items wrong = 0;  // At the last instruction.
  // Those that a row has had in place while they held something unknown.
  Items suspected = 0;

 private:
  struct VectorSlot {
    int vector;
    Value address;

    bool operator==(const VectorSlot&) const = default;
  };

  bool MattersToTables(Value value) const {
    if (value.loaded || !value.known()) return value == return_address_;
    return value.base == arch_->sp || value.base == Value::kAlignedSp || value == return_address_ ||
           (value.offset == 0 && (arch_->callee_saved & Bit(value.base)) != 0);
  }
  void NoteEffects(const Meaning& meaning);
  void NoteSigning(const Meaning& meaning);
  void NoteOverwritten(int reg);
  Value ValueAtEntry(int item) const;
  void Transfer(const SideEffects::Transfer& transfer);
  void OverwriteVector(int vector);

  const Architecture* arch_;
  Value return_address_;
  // Something may have been copied to a place that is not followed.
  bool is_blind_ = false;
  Items destroyed_ = 0;
  Items elsewhere_ = 0;
  uint64_t useless_ = 0;  // Registers whose values are unknown, but surely of no use to a table.
  uint64_t fresh_ = UINT64_MAX;  // Those that have been set since ForgetScratch().
  // By their places in the architecture's list.
  uint64_t changed_vectors_ = 0;
  uint64_t unknown_vectors_ = 0;
  absl::InlinedVector<VectorSlot, 4> vector_slots_;
  std::optional<Signing> signing_of_lr_ = Signing::kNone;
  std::optional<Signing> signing_of_copy_ = Signing::kNone;
};

}  // namespace truestack::audit
