#include "unwind/engine/user_state.h"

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
      part->begin = index + 1;
    }
    part->end = index + 1;
  }
  return parts;
}

void ReadRegisters(const perf::Sample& sample, const Architecture& arch, Registers& registers) {
  if (sample.registers.size() == 0) return;
  const uint64_t mask = sample.event->user_registers;
  size_t index = 0;
  int next_bit = 0;
  for (const Register& reg : arch.registers) {
    for (; next_bit < reg.perf; ++next_bit) index += mask >> next_bit & 1;
    if (reg.dwarf != kNoRegister && (mask & Bit(reg.perf)))
      registers.Set(reg.dwarf, sample.registers[index] & arch.word_mask());
  }
  for (const auto& [perf, dwarf] : arch.extra_perf_slots) {
    if (mask & Bit(perf))
      registers.Set(dwarf,
                    sample.registers[std::popcount(mask & (Bit(perf) - 1))] & arch.word_mask());
  }
}

}  // namespace truestack
