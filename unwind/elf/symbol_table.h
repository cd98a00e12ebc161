// Finds the function that holds an address, from a file's symbols.
#pragma once

#include <vector>

#include "unwind/elf/address_buckets.h"
#include "unwind/elf/elf_file.h"

namespace truestack {

struct FunctionSymbol {
  std::string_view name;
  uint64_t start;
  uint64_t end;
  bool thumb;
  bool is_label;  // A label may sit anywhere; only a function is known to start at an entry.
  bool is_local = false;
};

class SymbolTable {
 public:
  SymbolTable(std::vector<ElfSymbol> symbols, int elf_machine);
  explicit SymbolTable(const ElfFile& file) : SymbolTable(file.CodeSymbols(), file.machine()) {}

  const FunctionSymbol* Find(uint64_t address) const;
  const std::vector<FunctionSymbol>& functions() const { return functions_; }

 private:
  std::vector<FunctionSymbol> functions_;  // By address.
  AddressBuckets buckets_;
};

}  // namespace truestack
