// Gives back to vfork some of what QEMU takes from it by making it a fork.
//
// The parent waits until the child has called exec or has ended, and then sees what the child
// stored in its innermost frames. That is how posix_spawn learns that its program could not be run.
#pragma once

#include "generators/kernel_model/target.h"

namespace truestack::qemu {

// Each thread has one.
class Vfork {
 public:
  void Begin(const Machine& machine);
  // After any call that Begin() may have come before. `result` is the call's.
  void End(Cpu& cpu, int64_t result);
  // Call in the child of any fork.
  void AfterForkInChild();
  // Call before each call that may end the child's part.
  void HandBack(const Machine& machine);

 private:
  struct Shared;

  void Wait(pid_t child) const;

  Shared* begun_ = nullptr;
  Shared* parents_ = nullptr;
};

}  // namespace truestack::qemu
