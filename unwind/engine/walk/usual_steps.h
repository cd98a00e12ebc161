// The steps that nearly every frame takes, in loops that touch little else. They append what the
// walk itself would, and give way to it where they cannot be sure of that.
#pragma once

#include "unwind/engine/frame_state.h"
#include "unwind/engine/walk/place_cache.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/process/task_table.h"

namespace truestack {

class UsualSteps {
 public:
  explicit UsualSteps(PlaceCache& places)
      : places_(places), recent_(size_t{1} << kRecentBits), by_sp_(kStackSlots) {}

  // Appends a whole stack from the sample's dump, recovering only SP, FP and the PC. If that is not
  // enough, it returns nothing, and what it appended is to be dropped.
  std::optional<Stop> ByRules(const Task& task, const perf::Sample& sample,
                              const RegisterReader& reader, std::vector<Frame>& frames);

  // From the last frame on, takes links of the kernel's chain while each function has a record of
  // its own.
  void ByChain(const AddressSpace& space, const Architecture& arch, const perf::Words& chain,
               ChainPart rest, std::vector<Frame>& frames);

 private:
  static constexpr int kRecentBits = 12;
  static constexpr size_t kStackSlots = 512;

  // A return address that was met lately, in one cache line. It lacks only the frame's method.
  struct alignas(64) Caller {
    uint64_t pc = 0;
    uint64_t context = 0;  // The address space, the architecture and the kind of walk.
    Frame frame;
    Shortcut step;
  };

  template <typename Word, std::endian kOrder>
  std::optional<Stop> FollowRules(const Task& task, const perf::Sample& sample,
                                  const RegisterReader& reader, std::vector<Frame>& frames);

  // Null unless a walk would accept it, and it is no trampoline.
  const Caller* FindCaller(const AddressSpace& space, const Architecture& arch, uint64_t pc,
                           uint64_t context);
  const Caller* Remember(const AddressSpace& space, const Architecture& arch, uint64_t pc,
                         uint64_t context, Caller& slot);

  PlaceCache& places_;
  std::vector<Caller> recent_;
  // The last caller at each depth of the stack, which is most often there still. Going by SP, the
  // CPU can start on the next frame before this one's return address has come from memory.
  std::vector<Caller> by_sp_;
};

}  // namespace truestack
