// Source lines and inlined functions, from DWARF or else from Go's table. The adapter over libdw.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "unwind/process/module.h"

namespace truestack {

struct SourceLine {
  std::string_view file;  // Empty if unknown.
  int line = 0;
};

struct InlinedCall {
  std::string function;  // Demangled.
  SourceLine source;     // Within that function.
};

struct SourcePlace {
  std::vector<InlinedCall> inlined;  // Innermost first.
  SourceLine source;                 // In the function that they were inlined into.
};

// Each compilation unit is indexed when an address first falls in it.
class SourceLines {
 public:
  explicit SourceLines(const Module& module);
  SourceLines(const SourceLines&) = delete;
  SourceLines& operator=(const SourceLines&) = delete;
  ~SourceLines();

  // If not, Find() has nothing. Unlike the rest, threads may call it without the lock on libelf.
  bool Covers(uint64_t address) const;

  struct Wanted {
    bool inlined = true;
    bool lines = true;
  };
  // Without `inlined`, the line is the innermost one.
  SourcePlace Find(uint64_t address, Wanted wanted);
  // Where the unit around the address was compiled, which its relative file names start from.
  std::string DirectoryAround(uint64_t address) const;

 private:
  struct Index;
  std::unique_ptr<Index> index_;
};

}  // namespace truestack
