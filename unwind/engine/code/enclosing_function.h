// Finds the function around an address. With no symbol and no table, it tries the places before the
// address where one could start.
#pragma once

#include <map>
#include <vector>

#include "unwind/engine/code/module_functions.h"

namespace truestack {

class EnclosingFunctions {
 public:
  struct Found {
    const FunctionAnalysis::Row* row = nullptr;  // Null if no start leads to the address.
    // For code that only a computed jump of the nearest function could reach. May be null.
    const Rule* dispatch = nullptr;
    // The nearest function was found, and cannot reach the address even by a computed jump.
    bool is_outside = false;
    // The block that holds the address has made a call, and saved nothing first. So it starts no
    // function.
    bool follows_call = false;
    Evidence evidence = Evidence::kFromLikelyStart;  // For `row`.
  };

  EnclosingFunctions(Callees& callees, ModuleFunctions& functions)
      : callees_(callees), code_(callees.code()), functions_(functions) {}

  Found Find(const CodePoint& point);

 private:
  Found FromPrologues(const CodePoint& point);
  Found FromStarts(uint64_t address);
  // In code that has no data among it, a function may start after any instruction that control does
  // not run on from. This is the nearest such place at or before `address`, and not before `limit`.
  std::optional<uint64_t> StartAtOrBefore(uint64_t address, uint64_t limit);
  const std::vector<uint64_t>& StartsInBlock(uint64_t block);

  Callees& callees_;
  const CodeReader& code_;
  ModuleFunctions& functions_;
  std::map<std::pair<CodeAddress, bool>, Found> found_;
  std::map<uint64_t, std::vector<uint64_t>> starts_by_block_;
};

}  // namespace truestack
