// Finds the function around an address. With no symbol and no table, it tries the places before the
// address where one could start.
#pragma once

#include <map>

#include "unwind/engine/code/function_starts.h"
#include "unwind/engine/resolve/code_point.h"
#include "unwind/engine/resolve/module_functions.h"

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
  };

  EnclosingFunctions(Callees& callees, ModuleFunctions& functions)
      : code_(callees.code()), starts_(callees), functions_(functions) {}

  Found Find(const CodePoint& point);

 private:
  Found FromPushes(const CodePoint& point);
  Found FromStarts(uint64_t address);

  const CodeReader& code_;
  FunctionStarts starts_;
  ModuleFunctions& functions_;
  std::map<std::pair<CodeAddress, bool>, Found> found_;
};

}  // namespace truestack
