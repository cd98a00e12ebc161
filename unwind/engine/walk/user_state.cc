#include "unwind/engine/walk/user_state.h"

namespace truestack {

ChainParts SplitChain(const perf::Sample& sample) {
  ChainParts parts;
  ChainPart of_guest;
  // Some recorders write no markers.
  ChainPart* part = sample.cpu_mode == perf::kMiscUser ? &parts.user : &parts.kernel;
  for (size_t index = 0; index < sample.callchain.size(); ++index) {
    const uint64_t entry = sample.callchain[index];
    // The user's part comes last, and may hold garbage that looks like a marker.
    if (entry >= perf::kContextLimit && parts.user.begin == 0) {
      part = entry == perf::kContextUser     ? &parts.user
             : entry == perf::kContextKernel ? &parts.kernel
                                             : &of_guest;
      if (part != &parts.kernel || part->begin == 0) part->begin = index + 1;
    }
    part->end = index + 1;
  }
  return parts;
}

size_t CountAddresses(const perf::Sample& sample, ChainPart part) {
  size_t count = 0;
  for (size_t index = part.begin; index < part.end; ++index)
    count += IsContextMarker(sample.callchain[index]) ? 0 : 1;
  return count;
}

void RegisterReader::Plan(uint64_t mask, const Architecture& arch) {
  mask_ = mask;
  arch_ = &arch;
  known_ = 0;
  const auto add = [&](int perf, int dwarf) {
    if (dwarf == kNoRegister || !(mask & Bit(perf))) return;
    known_ |= Bit(dwarf);
    index_of_[dwarf] = std::popcount(mask & (Bit(perf) - 1));
  };
  for (const Register& reg : arch.registers) add(reg.perf, reg.dwarf);
  for (const auto& [perf, dwarf] : arch.extra_perf_slots) add(perf, dwarf);
}

void RegisterReader::ReadAll(const perf::Sample& sample, Registers& registers) const {
  const perf::Words words = sample.registers;
  if (words.size() == 0) return;
  const uint64_t word_mask = arch_->word_mask();
  for (uint64_t left = known_; left != 0; left &= left - 1) {
    const int dwarf = std::countr_zero(left);
    registers.Set(dwarf, words[index_of_[dwarf]] & word_mask);
  }
}

}  // namespace truestack
