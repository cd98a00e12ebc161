// What a sample holds of a thread's user-mode state, in the engine's terms.
#pragma once

#include "unwind/engine/frame_state.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// The kernel's or the user's part of a callchain. powerpc repeats the part's marker inside it,
// before a PC that was interrupted.
struct ChainPart {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
};

struct ChainParts {
  ChainPart kernel;
  ChainPart user;
};

ChainParts SplitChain(const perf::Sample& sample);

inline bool IsContextMarker(uint64_t entry) {
  return entry == perf::kContextUser || entry == perf::kContextKernel;
}
size_t CountAddresses(const perf::Sample& sample, ChainPart part);

// Knows where an event's mask puts each register.
class RegisterReader {
 public:
  // The others are for samples of that event and architecture. It is quick if neither changes.
  RegisterReader& For(const perf::Event& event, const Architecture& arch) {
    if (event.user_registers != mask_ || &arch != arch_) Plan(event.user_registers, arch);
    return *this;
  }

  std::optional<uint64_t> Read(const perf::Sample& sample, int dwarf) const {
    if (sample.registers.size() == 0 || !(known_ & Bit(dwarf))) return std::nullopt;
    return sample.registers[index_of_[dwarf]] & arch_->word_mask();
  }
  void ReadAll(const perf::Sample& sample, Registers& registers) const;

 private:
  void Plan(uint64_t mask, const Architecture& arch);

  uint64_t mask_ = 0;
  const Architecture* arch_ = nullptr;
  uint64_t known_ = 0;  // By DWARF number, as is the next.
  std::array<uint8_t, 64> index_of_ = {};
};

inline void ReadRegisters(const perf::Sample& sample, const Architecture& arch,
                          Registers& registers) {
  RegisterReader().For(*sample.event, arch).ReadAll(sample, registers);
}

}  // namespace truestack
