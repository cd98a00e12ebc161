// What the threads of a guest process share: its code, its signal handlers and its sites.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "generators/kernel_model/signal_frames.h"
#include "generators/recorder/channel.h"
#include "generators/recorder/sample_trailer.h"
#include "generators/recorder/tracing/emulator.h"
#include "generators/recorder/tracing/instruction.h"
#include "unwind/arch/byte_writer.h"
#include "unwind/perf_data/records.h"

namespace truestack {

const Target& TargetOf(const TraceSettings& settings);

class TracedProcess {
 public:
  TracedProcess(Channel& channel, GuestSpace& space);

  Channel& channel() const { return channel_; }
  GuestSpace& space() const { return space_; }
  const Target& target() const { return target_; }
  const perf::Event& event() const { return event_; }
  ShadowProcess& shadow() { return shadow_; }
  int32_t pid() const { return pid_; }
  // Whether other threads or processes may be adding to the same counters.
  bool is_shared() const { return is_shared_.load(std::memory_order_relaxed); }

  // The calls below need the lock of space(), as does reading guest memory off the stack.

  // Announces the process, or a thread of it, and returns the new synthetic ID.
  int32_t StartThread();
  void PrepareToFork() { is_shared_ = true; }
  int32_t StartAsChildOf(int32_t parent_tid);
  void Send(int32_t tid, perf::Record record, const SampleTrailer& trailer = {});

  // The same object for as long as the same code is mapped there.
  Instruction& Translate(uint64_t address, Bytes code);
  bool InLoader(uint64_t address) const { return loader_.Contains(address); }
  void MappingsMayHaveChanged() { mappings_are_stale_ = true; }
  void NoteTrampoline(const Machine& machine, uint64_t address);

  void InstallHandler(const Machine& machine, Syscall syscall, uint64_t signal, uint64_t action);
  const std::set<uint64_t>& handlers() const { return handlers_; }
  const SignalFrames& signal_frames() const { return signal_frames_; }

  // The site's counter, and whether this is the first time that it runs.
  std::pair<uint32_t, bool> FindSite(const Instruction& instruction, uint64_t return_address);

 private:
  void RefreshMappings();
  const CallSite* CallBefore(uint64_t address);

  Channel& channel_;
  GuestSpace& space_;
  const Target& target_;
  const perf::Event event_;
  const perf::Event event_with_empty_dump_;
  int32_t pid_;
  bool has_threads_ = false;
  std::atomic<bool> is_shared_ = false;

  ByteWriter message_;
  TrailerWriter trailers_;
  ShadowProcess shadow_;

  std::vector<CodeMapping> mappings_;
  bool mappings_are_stale_ = true;
  AddressRange program_;
  AddressRange loader_;
  std::deque<Instruction> instructions_;  // QEMU and the sites keep pointers, so none is freed.
  std::map<uint64_t, Instruction*> instruction_at_;

  SignalFrames signal_frames_;
  std::set<uint64_t> handlers_;
  absl::flat_hash_map<std::pair<const Instruction*, uint64_t>, uint32_t> sites_;
};

}  // namespace truestack
