// What the plugin does differently on QEMU 7.2, and on the versions whose API has registers.
#pragma once

#include <memory>

#include "generators/recorder/plugin/api.h"
#include "generators/recorder/tracing/inspector.h"

namespace truestack::qemu {

using ExecuteCallback = void(unsigned cpu_index, void* data);

class Adapter {
 public:
  virtual ~Adapter() = default;

  // Only once the first thread has its Cpu, and only if the channel's programs are traced.
  virtual TracedProcess& process() = 0;
  // Where the guest's address 0 is, given its first block.
  virtual uint64_t FindGuestBase(qemu_plugin_tb* block) = 0;
  // Has QEMU call the `on_execute` that the adapter was made with, with the block's Instruction.
  virtual void Instrument(qemu_plugin_tb* block) = 0;
  // Call it, and use the result, only from that thread's callbacks.
  virtual std::unique_ptr<InspectedCpu> StartCpu(unsigned cpu_index) = 0;
  // In the child of a fork: at once, and then when its system call returns.
  virtual void BeginChild() {}
  virtual void FinishChild(unsigned /*cpu_index*/) {}
};

// These print the reason, and return null, if QEMU lacks something.
std::unique_ptr<Adapter> AdaptToInternals(Channel& channel, const ProcessStart& start,
                                          ExecuteCallback* on_execute);
std::unique_ptr<Adapter> AdaptToRegisterApi(Channel& channel, const ProcessStart& start,
                                            ExecuteCallback* on_execute, int api_version);

}  // namespace truestack::qemu
