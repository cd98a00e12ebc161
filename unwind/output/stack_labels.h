// The names in the formats that add stacks up: folded, pprof and `report`.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "unwind/engine/tables/module_tables.h"
#include "unwind/symbols/symbolizer.h"

namespace truestack {

// For one thread.
class FunctionLabels {
 public:
  // The symbol. Without one, "[libc.so.6+0x27700]" if an unwind table says where the function
  // starts, and otherwise "[libc.so.6]".
  std::string Of(const CodeLocation& location, const Symbolized& code);

  // As an address in its file, from an unwind table.
  std::optional<uint64_t> StartAround(const CodeLocation& location);

 private:
  std::map<const Module*, ModuleTables> tables_;
};

// Two events may have one name, and must not add up.
class EventLabels {
 public:
  // `name` the first time, and then "NAME#2" and so on.
  std::string Next(const std::string& name);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> repeats_;
};

}  // namespace truestack
