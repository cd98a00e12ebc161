// Compiles .ARM.exidx and .ARM.extab (Exception Handling ABI for the Arm Architecture, sections 6,
// 7 and 10.3). They describe a function's body, so they hold at calls, but not in its prologue or
// epilogue.
#pragma once

#include "unwind/elf/elf_file.h"
#include "unwind/engine/rule.h"

namespace truestack {

class ExidxTable {
 public:
  explicit ExidxTable(const ElfFile& file) : file_(file), index_(file.FindSection(".ARM.exidx")) {}

  Rule RuleAt(uint64_t address) const;

 private:
  uint64_t FunctionAt(size_t entry) const;

  const ElfFile& file_;
  Section index_;
};

Rule CompileUnwindOpcodes(Bytes opcodes);

}  // namespace truestack
