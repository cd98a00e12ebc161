// A thread as far as a stored sample and the mapped files show it.
#pragma once

#include <string>

#include "generators/kernel_model/target.h"
#include "unwind/engine/frame_state.h"
#include "unwind/process/task_table.h"

namespace truestack {

class CapturedThread final : public Machine {
 public:
  // Memory comes in whole pages. `filler` is each word of those, and of the registers, that the
  // capture lacks.
  CapturedThread(const Task& task, const Registers& registers, Bytes dump, uint64_t filler)
      : Machine(*task.arch),
        space_(task.user),
        registers_(registers),
        dump_(dump),
        filler_(filler) {}

  uint64_t ReadRegister(int gdb_number) const override;
  // At most the page at `address`. A file's writable data is as it was before it was loaded.
  Bytes Memory(uint64_t address, uint64_t size) const override;

 private:
  const AddressSpace& space_;
  const Registers& registers_;
  Bytes dump_;
  uint64_t filler_;
  mutable std::string page_;
};

}  // namespace truestack
