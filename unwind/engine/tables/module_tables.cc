#include "unwind/engine/tables/module_tables.h"

#include <algorithm>

#include "unwind/engine/tables/dwarf/interpreter.h"

namespace truestack {

ModuleTables::ModuleTables(const Module& module)
    : module_(module), eh_frame_(FdeIndex::OfEhFrame(*module.file())), exidx_(*module.file()) {}

std::optional<Fde> ModuleTables::FindFde(uint64_t address) {
  if (last_address_ != address) last_fde_ = SearchFde(address);
  last_address_ = address;
  return last_fde_;
}

std::optional<Fde> ModuleTables::SearchFde(uint64_t address) {
  if (std::optional<Fde> fde = eh_frame_.Find(address)) return fde;
  if (!debug_frame_) debug_frame_.emplace(DebugFrameOf(module_));
  return debug_frame_->Find(address);
}

bool ModuleTables::IsSilentAt(uint64_t address) {
  const std::optional<Fde> fde = FindFde(address);
  if (!fde) return false;
  const Bytes program =
      fde->section->At(fde->program.begin).Take(fde->program.end - fde->program.begin);
  return std::ranges::all_of(program, [](uint8_t opcode) { return opcode == 0; });
}

Rule ModuleTables::CfiRuleAt(uint64_t address) {
  const std::optional<Fde> fde = FindFde(address);
  return fde ? CompileCfi(*fde, address) : Rule::Stopping(Stop::kNoRule);
}

}  // namespace truestack
