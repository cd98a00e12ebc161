// Does aarch64's exclusive stores for a thread that is being stepped.
//
// QEMU forgets an exclusive load at each stop, so the store would always fail, and its loop never
// end. As in QEMU itself, a store succeeds if memory still holds what was loaded.
#pragma once

#include "generators/recorder/stub/stub_cpu.h"

namespace truestack {

class ExclusiveMonitor {
 public:
  // Call these with the thread stopped at the instruction.
  void BeforeLoad(const StubCpu& cpu);
  // Returns false, with nothing changed, if the store is to fail.
  bool Store(StubCpu& cpu);

 private:
  std::optional<uint64_t> address_;
  std::string loaded_;
};

}  // namespace truestack
