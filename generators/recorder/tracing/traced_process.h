// What the threads of a guest process share: its code, its signal handlers and its sites.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "generators/kernel_model/signal_frames.h"
#include "generators/recorder/channel.h"
#include "generators/recorder/tracing/emulator.h"
#include "generators/recorder/tracing/mappings.h"
#include "generators/truth/shadow_stack.h"
#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// What a recorder has learned of one guest instruction.
struct Instruction {
  // Found by comparing the registers before and after the first run, so it needs no decoder.
  enum class Effect : uint8_t { kUnknown, kNoCall, kCall };

  uint64_t address = 0;
  uint64_t next = 0;
  size_t code_hash = 0;
  uint32_t number = 0;  // In order of translation, so neighbours are near in a table.
  std::atomic<Effect> effect = Effect::kUnknown;
  // A function that does not return may call the one that follows it.
  std::atomic<bool> calls_next = false;
  std::atomic<bool> returns = false;
  std::atomic<bool> starts_handler = false;
  bool in_program = false;       // As opposed to its loader and libraries.
  bool reads_timestamp = false;  // In the loader.
  bool fetches_pc = false;       // It sets LR, but is no call.
  bool has_own_link = false;     // It is a call, but leaves LR alone.
  ControlSite site;
  // The site at which it last ran, while the process has only one thread.
  uint64_t last_return_address = UINT64_MAX;
  std::atomic<uint64_t>* last_runs = nullptr;
  // These are an inspector's.
  std::atomic<uint32_t> needs = 0;
  std::atomic<uint32_t> keeps = UINT32_MAX;
  std::atomic<void*> notes = nullptr;
};

inline size_t HashOfCode(Bytes code) { return std::hash<std::string_view>()(AsText(code)); }

const Target& TargetOf(const TraceSettings& settings);

// What a process is when it has just called exec.
struct ProcessStart {
  std::string name;
  int32_t task = 0;  // With 0, it is new to the recording.
};

class TracedProcess {
 public:
  TracedProcess(Channel& channel, GuestSpace& space, const ProcessStart& start);

  Channel& channel() const { return channel_; }
  GuestSpace& space() const { return space_; }
  const Target& target() const { return target_; }
  const perf::Event& event() const { return event_; }
  ShadowProcess& shadow() { return shadow_; }
  int32_t pid() const { return pid_; }
  // Whether other threads or processes may be adding to the same counters.
  bool is_shared() const { return is_shared_.load(std::memory_order_relaxed); }
  bool has_threads() const { return has_threads_.load(std::memory_order_relaxed); }
  // The counter of a site that has run lately, or null. It spares the lock and the table.
  Counter* CachedSite(const Instruction& instruction, uint64_t return_address) const {
    const auto* site =
        site_cache_[CacheSlotOf(instruction, return_address)].load(std::memory_order_acquire);
    return site != nullptr && site->first == Sites::key_type(&instruction, return_address)
               ? site->second
               : nullptr;
  }

  // The calls below need the lock of space(), as does reading guest memory off the stack.

  // Announces the process, or a thread of it, and returns the new synthetic ID.
  int32_t StartThread();
  void PrepareToFork() { is_shared_ = true; }
  int32_t StartAsChildOf(int32_t parent_tid);
  // For a sample, it returns its number in the recording.
  uint64_t Send(int32_t tid, perf::Record record, const SampleTrailer& trailer = {},
                uint64_t stamp = 0);

  // For an inspector. With `awaits_answer`, it returns what the recorder says to the remark.
  std::string Remark(Bytes remark, bool awaits_answer = false);
  // It grows when code is unmapped.
  uint64_t unmappings() const { return unmappings_; }

  // The same object for as long as the same code is mapped there.
  Instruction& Translate(uint64_t address, Bytes code);
  // Null if none has been translated there.
  Instruction* InstructionAt(uint64_t address) const;
  bool InLoader(uint64_t address) const { return loader_.Contains(address); }
  MappingTracker& mappings() { return mappings_; }
  void NoteTrampoline(const Machine& machine, uint64_t address);

  void InstallHandler(const Machine& machine, Syscall syscall, uint64_t signal, uint64_t action);
  const std::set<uint64_t>& handlers() const { return handlers_; }
  const SignalFrames& signal_frames() const { return signal_frames_; }

  // The site's counter, and its index if this is the first time that it runs.
  std::pair<Counter*, std::optional<uint32_t>> FindSite(const Instruction& instruction,
                                                        uint64_t return_address);
  // Null if it has never run.
  Counter* KnownSite(const Instruction& instruction, uint64_t return_address) const;

 private:
  using Site = std::pair<const Instruction*, uint64_t>;
  struct SiteHash {
    size_t operator()(const Site& site) const noexcept {
      return reinterpret_cast<uintptr_t>(site.first) + site.second * 61;
    }
  };
  // Debian's static Abseil cannot go into a shared library, which the plugin is.
  using Sites = std::unordered_map<Site, Counter*, SiteHash>;
  static constexpr size_t kCachedSites = 1 << 16;

  static size_t CacheSlotOf(const Instruction& instruction, uint64_t return_address) {
    return (instruction.number + return_address * 61) % kCachedSites;
  }

  int32_t NewTask();
  void RefreshMappings();
  const ControlSite* CallBefore(uint64_t address);
  void Refute(std::span<const SampleRange> samples);

  Channel& channel_;
  GuestSpace& space_;
  const Target& target_;
  const perf::Event event_;
  const perf::Event event_with_empty_dump_;
  int32_t pid_;
  bool has_started_ = false;
  std::atomic<bool> has_threads_ = false;  // Besides the first.
  std::atomic<bool> is_shared_ = false;

  ByteWriter message_;
  TrailerWriter trailers_;
  ShadowProcess shadow_;

  MappingTracker mappings_;
  uint64_t unmappings_ = 0;
  AddressRange program_;
  AddressRange loader_;
  std::deque<Instruction> instructions_;  // QEMU and the sites keep pointers, so none is freed.
  std::map<uint64_t, Instruction*> instruction_at_;

  SignalFrames signal_frames_;
  std::set<uint64_t> handlers_;
  Sites sites_;  // Its entries never change or move.
  std::array<std::atomic<const Sites::value_type*>, kCachedSites> site_cache_{};
};

}  // namespace truestack
