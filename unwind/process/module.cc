#include "unwind/process/module.h"

namespace truestack {

const ElfFile* Module::file() const {
  if (!file_) file_ = find_(*this);
  return file_->get();
}

const SymbolTable& Module::symbols() const {
  if (!symbols_) symbols_ = file() == nullptr ? SymbolTable({}, 0) : SymbolTable(*file());
  return *symbols_;
}

}  // namespace truestack
