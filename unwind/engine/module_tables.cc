#include "unwind/engine/module_tables.h"

#include "unwind/engine/cfi/interpreter.h"

namespace truestack {

ModuleTables::ModuleTables(const Module& module)
    : module_(module), eh_frame_(FdeIndex::OfEhFrame(*module.file())), exidx_(*module.file()) {}

std::optional<Fde> ModuleTables::FindFde(uint64_t address) {
  if (std::optional<Fde> fde = eh_frame_.Find(address)) return fde;
  if (!debug_frame_) debug_frame_ = FdeIndex::OfDebugFrame(*module_.file());
  return debug_frame_->Find(address);
}

Rule ModuleTables::CfiRuleAt(uint64_t address) {
  const std::optional<Fde> fde = FindFde(address);
  return fde ? CompileCfi(*fde, address) : Rule::Stopping(Stop::kNoRule);
}

}  // namespace truestack
