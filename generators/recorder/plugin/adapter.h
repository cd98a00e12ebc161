// What the plugin does differently on QEMU 7.2, and on the versions whose API has registers.
#pragma once

#include <memory>

#include "generators/recorder/plugin/api.h"
#include "generators/recorder/tracing/inspector.h"

namespace truestack::qemu {

using ExecuteCallback = void(unsigned cpu_index, void* data);

struct Callbacks {
  ExecuteCallback* before_instruction;  // It gets an Instruction.
  ExecuteCallback* before_block;        // It gets a Block.
};

class Adapter {
 public:
  virtual ~Adapter() = default;

  // Only once the first thread has its Cpu, and only if the channel's programs are traced.
  virtual TracedProcess& process() = 0;
  // Where the guest's address 0 is, given its first block.
  virtual uint64_t FindGuestBase(qemu_plugin_tb* block) = 0;
  // Has QEMU call one of the adapter's Callbacks before the block.
  virtual void Instrument(qemu_plugin_tb* block) = 0;
  // From the next instruction on, the thread's blocks may be longer than one, if QEMU allows.
  virtual void RunBlocks(unsigned /*cpu_index*/) {}
  // Undoes that, and starts the block again. It is for a block's callback, which gives its own
  // return address, and it does not return.
  virtual void RunSingly(unsigned /*cpu_index*/, void* /*return_address*/) {}
  // Call it, and use the result, only from that thread's callbacks.
  virtual std::unique_ptr<InspectedCpu> StartCpu(unsigned cpu_index) = 0;
  // In the child of a fork: at once, and then when its system call returns.
  virtual void BeginChild() {}
  virtual void FinishChild(unsigned /*cpu_index*/) {}
};

// These print the reason, and return null, if QEMU lacks something.
std::unique_ptr<Adapter> AdaptToInternals(Channel& channel, const ProcessStart& start,
                                          Callbacks callbacks);
std::unique_ptr<Adapter> AdaptToRegisterApi(Channel& channel, const ProcessStart& start,
                                            ExecuteCallback* on_execute, int api_version);

}  // namespace truestack::qemu
