// Makes a guest's call to exec in QEMU's place, so that the new program can be under QEMU too.
#pragma once

#include <atomic>
#include <string>

#include "generators/recorder/channel.h"
#include "generators/recorder/tracing/emulator.h"

namespace truestack::qemu {

class ExecFollower {
 public:
  // Make it before QEMU installs its signal handlers. `image` is the recorder's number for this
  // program, and `recorder` is the name of its socket.
  ExecFollower(Channel& channel, std::string recorder, uint32_t image);

  void NoteSigaction(uint64_t signal);

  // Returns only if the call is left to QEMU, with the error that it ought to give, or 0. `task` is
  // the process's ID in the recording, or 0.
  int Follow(const Machine& machine, const SyscallInProgress& call, int32_t task);

 private:
  Channel& channel_;
  const std::string recorder_;
  const uint32_t image_;
  // QEMU catches these for the guest, which would end their being ignored.
  std::atomic<uint32_t> ignored_from_start_ = 0;
};

}  // namespace truestack::qemu
