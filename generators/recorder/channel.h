// The shared memory through which tracing reaches the recorder. A plugin traces from inside QEMU.
//
// Unlike a pipe, it keeps what was sent when the guest crashes or is killed, and the guest can
// neither see it as a descriptor nor close it.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "unwind/io/byte_reader.h"

namespace truestack {

// What to record.
struct TraceSettings {
  uint32_t architecture;  // An index into Architectures().
  uint64_t sample_fields;
  uint64_t event_flags;
  uint64_t user_registers;
  uint32_t user_stack_size;
  uint64_t period;  // 0 samples every site once.
  std::optional<uint64_t> seed;
  bool skip_loader;
  bool as_64_bit_kernel;
  bool whole_stack;
  bool stack_apart;  // Send stack bytes after the record, which spares its padding.
  std::array<char, 16> command_name;
};

using Counter = std::atomic<uint64_t>;

// Tells a file from another that later takes its name. 0 if there is none.
uint64_t StampOfFile(const std::string& path);

// A message is one perf record. A sample's is followed by a SampleTrailer, and a mapping's by
// its file's stamp.
class Channel {
 public:
  // Shared by every process of the guest.
  struct Status {
    std::atomic<bool> started;
    std::atomic<bool> out_of_counters;
    std::atomic<bool> lost_child;
    std::atomic<int32_t> execs_under_way;
    std::atomic<int32_t> tasks;
    std::atomic<uint32_t> counters;
  };

  // These return null, with errno set, on failure. Attach() closes `fd`.
  static std::unique_ptr<Channel> Create(const TraceSettings& settings);
  static std::unique_ptr<Channel> Attach(int fd);

  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int fd() const { return fd_; }
  const TraceSettings& settings() const;
  Status& status();

  // Every instruction adds one to some counter: its site's, or its thread's.
  uint32_t NewCounter();
  Counter& counter(uint32_t index);
  // Fewer under a limit on the size of files, which holds for shared memory too.
  uint32_t max_counters() const { return max_counters_; }

  // For tracing. `encode` gets the message's number; messages arrive in that order. Waits for
  // room, and ends the process if the recorder is gone.
  void Send(absl::FunctionRef<Bytes(uint64_t number)> encode);

  // Where one thread both sends and receives, `receive_all` takes the place of that wait.
  void MakeRoomBy(std::function<void()> receive_all) { receive_all_ = std::move(receive_all); }

  // For the recorder. The next message, or nothing if none is waiting. It lasts until the next
  // call.
  Bytes Receive();

 private:
  struct Shared;

  Channel(Shared* shared, uint32_t max_counters) : shared_(shared), max_counters_(max_counters) {}
  static std::unique_ptr<Channel> Map(int fd);
  void WaitForRoom(uint64_t end);

  int fd_ = -1;  // Only the recorder keeps one.
  Shared* shared_;
  uint32_t max_counters_;
  std::function<void()> receive_all_ = nullptr;
  uint64_t received_ = 0;
  // The other side's count is read only when this one runs out, as each read moves a cache line.
  uint64_t seen_sent_ = 0;
  uint64_t seen_released_ = 0;
};

}  // namespace truestack
