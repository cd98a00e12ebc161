#include "generators/recorder/tracing/block.h"

#include <algorithm>
#include <mutex>

namespace truestack {

bool Block::Learn(TracedProcess& process) {
  const std::lock_guard lock(process.space());
  std::vector<Instruction*> found;
  for (const Code& code : code_) {
    Instruction* next = process.InstructionAt(code.address);
    if (next == nullptr || next->code_hash != code.hash || next->reads_timestamp ||
        next->effect == Instruction::Effect::kUnknown) {
      return false;
    }
    if (!found.empty() && (found.back()->effect != Instruction::Effect::kNoCall ||
                           found.back()->next != next->address)) {
      return false;
    }
    found.push_back(next);
  }
  instructions_ = std::move(found);
  first_ = instructions_.front();
  last_ = instructions_.back();
  return true;
}

Counter* Block::FindRuns(TracedProcess& process, uint64_t return_address) {
  auto known = runs_.find(return_address);
  if (known == runs_.end()) {
    const std::lock_guard lock(process.space());
    std::vector<const Counter*> sites;
    for (const Instruction* instruction : instructions_) {
      sites.push_back(process.KnownSite(*instruction, return_address));
      if (sites.back() == nullptr) return nullptr;
    }
    Counter* runs = process.channel().NewCounterForAll(sites);
    if (runs == nullptr) return nullptr;
    known = runs_.emplace(return_address, runs).first;
  }
  std::shift_right(recent_.begin(), recent_.end(), 1);
  recent_.front() = {return_address, known->second};
  return known->second;
}

}  // namespace truestack
