#include "unwind/elf/symbol_table.h"

#include <elf.h>

#include <algorithm>
#include <tuple>

namespace truestack {
namespace {

// Among aliases the least comes first: the name that a caller would have written.
auto AliasRank(const ElfSymbol& symbol) {
  return std::tuple(symbol.size == 0, !symbol.is_function, symbol.binding == STB_WEAK,
                    symbol.binding != STB_GLOBAL, symbol.name.find_first_not_of('_'),
                    SIZE_MAX - symbol.name.size(), symbol.name);
}

}  // namespace

SymbolTable::SymbolTable(std::vector<ElfSymbol> symbols, int elf_machine) {
  const uint64_t thumb_bit = elf_machine == EM_ARM ? 1 : 0;
  const auto start_of = [&](const ElfSymbol& symbol) { return symbol.value & ~thumb_bit; };
  std::sort(symbols.begin(), symbols.end(), [&](const ElfSymbol& a, const ElfSymbol& b) {
    return start_of(a) != start_of(b) ? start_of(a) < start_of(b) : AliasRank(a) < AliasRank(b);
  });

  functions_.reserve(symbols.size());
  bool last_has_size = false;
  for (const ElfSymbol& symbol : symbols) {
    const uint64_t start = start_of(symbol);
    if (!functions_.empty()) {
      FunctionSymbol& last = functions_.back();
      if (start == last.start) continue;
      // Find() looks at one candidate, so a symbol inside a function would hide the rest of it.
      if (last_has_size && start < last.end && start + symbol.size < last.end) continue;
      if (!last_has_size) last.end = std::min(last.end, start);
    }
    last_has_size = symbol.size != 0;
    functions_.push_back({.name = symbol.name,
                          .start = start,
                          .end = last_has_size ? start + symbol.size : symbol.section_end,
                          .thumb = (symbol.value & thumb_bit) != 0,
                          .is_label = !symbol.is_function,
                          .is_local = symbol.binding == STB_LOCAL});
  }
  buckets_ = {functions_.size(), [&](size_t index) { return functions_[index].start; }};
}

const FunctionSymbol* SymbolTable::Find(uint64_t address) const {
  const size_t after = buckets_.CountUpTo(functions_.size(), address,
                                          [&](size_t index) { return functions_[index].start; });
  return after == 0 || address >= functions_[after - 1].end ? nullptr : &functions_[after - 1];
}

}  // namespace truestack
