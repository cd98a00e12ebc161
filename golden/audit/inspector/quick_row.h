// A row as a list of words to compare. Nearly all rows are right, and this shows so quickly.
#pragma once

#include <vector>

#include "golden/audit/judge/items.h"
#include "unwind/engine/tables/table_row.h"

namespace truestack::audit {

// A word of a callee-saved register.
struct Cell {
  uint8_t number;
  uint8_t offset;
  uint8_t size;
};

// In the order of KeptRegisters, so SP is the last.
std::vector<Cell> CellsOf(const Architecture& arch);

struct QuickRow {
  struct Probe {
    uint8_t cell;
    uint8_t size;
    int32_t place;  // A slot's offset from the CFA, or the number of a register.
  };

  // A slot that is counted from a register, or a field of a word.
  struct OddProbe {
    Probe probe;
    bool is_slot;
    int base;  // kNoRegister for the CFA.
    std::optional<int> field_shift;
  };

  // Nothing if only Judge() can tell.
  static std::optional<QuickRow> Of(const TableRow& row, const Architecture& arch,
                                    const std::vector<Cell>& cells);

  int cfa_register;
  int32_t cfa_offset;
  std::optional<int32_t>
      cfa_slot;  // The offset is added to the word that is this far from the register.
  Location return_address;
  Signing signing;
  std::vector<Probe> in_registers = {};
  std::vector<Probe> in_slots = {};
  std::vector<OddProbe> odd = {};
  // From the CFA.
  int64_t start_of_slots = INT32_MAX;
  int64_t end_of_slots = INT32_MIN;
};

}  // namespace truestack::audit
