// Compares one row of a table with one frame. The frame may be that of a running thread, of the
// code's analysis, or of a sample, so `audit`, `audit --static` and `check` judge alike.
#pragma once

#include "absl/functional/function_ref.h"
#include "golden/audit/judge/items.h"
#include "unwind/engine/tables/table_row.h"

namespace truestack::audit {

struct Contents {
  uint64_t low = 0;
  uint64_t high = 0;  // Of a register of 16 bytes.

  bool operator==(const Contents&) const = default;
};

// Whatever a frame does not know counts neither for a table nor against it.
class ObservedFrame {
 public:
  explicit ObservedFrame(const Architecture& architecture)
      : arch(architecture), kept(KeptRegisters::Of(architecture)) {}
  virtual ~ObservedFrame() = default;

  virtual std::optional<Contents> Now(int number) const = 0;
  // What the caller had in a callee-saved register.
  virtual std::optional<Contents> OfCaller(int number) const = 0;
  virtual std::optional<Contents> Load(uint64_t address, int size) const = 0;
  // Of the copy of the return address that is at `place`, and reads as `word`.
  virtual std::optional<Signing> SigningOf(uint64_t /*word*/, const Location& /*place*/) const {
    return std::nullopt;
  }

  const Architecture& arch;
  const KeptRegisters& kept;
  uint64_t cfa = 0;  // As the table counts it.
  uint64_t callers_sp = 0;
  uint64_t return_address = 0;
};

struct Judgement {
  Items wrong = 0;
  Items unknown = 0;
  Items below_sp = 0;  // Those that are wrong only in that a signal may overwrite their slots.
  // The first word that the frame lacked for the CFA or the return address.
  std::optional<uint64_t> lacking_address;
  // The table's CFA, if that is not the true one and yet has the return address beside it.
  std::optional<uint64_t> other_cfa;
};

Judgement Judge(const TableRow& row, const ObservedFrame& frame);

// The row's rule for a register, or for the return address.
Location ClaimOf(const Rule& rule, int item, const KeptRegisters& kept);

// Where an item really is. For the CFA, it is kCfaPlus with the register and the offset that give
// it. It is kUndefined if the item is nowhere to be found.
Location Locate(const TableRow& row, int item, const ObservedFrame& frame);

// One item that a table gets wrong at one instruction.
struct Lapse {
  uint64_t address = 0;
  uint8_t item = 0;
  bool in_table_for_calls = false;
  bool during_call = false;
  // The item was right just before. Only then is the rest filled in.
  bool is_origin = false;
  bool is_below_sp = false;
  bool was_right_before = false;  // At this instruction, another time.
  bool is_from_code = false;      // In an audit of a run, which did not show it.
  bool is_in_scratch = false;     // The rule names a register that the call may overwrite.
  bool is_guess = false;          // The value is 0, which many a slot holds.
  Signing signing = Signing::kNone;
  Location actual;
};

// One for each of `items`, like `common` but for what is particular to the item.
void ForEachLapse(const TableRow& row, const ObservedFrame& frame, const Judgement& judgement,
                  Items items, Items origins, Lapse common,
                  absl::FunctionRef<void(const Lapse&)> visit);

}  // namespace truestack::audit
