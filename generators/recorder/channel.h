// The shared memory through which tracing reaches the recorder, and the messages that it carries. A
// plugin traces from inside QEMU.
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
#include <unordered_map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "generators/recorder/loan.h"
#include "generators/truth/true_stack.h"
#include "unwind/io/byte_reader.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/descriptor.h"

namespace truestack {

struct FileIdentity {
  uint64_t device;
  uint64_t inode;

  bool operator==(const FileIdentity&) const = default;
};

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
  bool lends_threads;  // Each waits at its sample until the recorder has taken that.
  bool stack_apart;    // Send stack bytes after the record, which spares its padding.
  std::array<FileIdentity, 2> streams;  // The recorder's own stdout and stderr.
  bool is_traced;                       // If not, the plugin only follows exec.
};

// Task IDs are synthetic, so that recordings repeat. Only the user's own command gets this one.
inline constexpr int32_t kCommandsTask = 1000;

using Counter = std::atomic<uint64_t>;

// For a mutex that processes share, and that is released when its owner dies.
void InitializeRobust(pthread_mutex_t& mutex);

// Tells a file from another that later takes its name. 0 if there is none.
uint64_t StampOfFile(const std::string& path);

// Starts an inspector's remark, where a record has its type. The process and the number of the
// answer follow, which is 0 if none is awaited.
inline constexpr uint32_t kRemark = 0x7472'7565;

// Likewise starts a SampleRange whose truth has proved false.
inline constexpr uint32_t kRefutation = 0x6e6f'7065;

// Likewise starts the index of a counter, and those of the counters that it stands for.
inline constexpr uint32_t kCounterForAll = 0x616c'6c73;

// Any other message is one perf record. A sample's is followed by a SampleTrailer, and a mapping's
// by its file's stamp.
class Channel {
 public:
  // Shared by every process of the guest.
  struct Status {
    // Keeps the first.
    void NoteObstacle(std::string_view text) {
      if (!has_obstacle.exchange(true)) text.copy(obstacle.data(), obstacle.size() - 1);
    }

    std::atomic<bool> started;
    std::atomic<int32_t> starting;  // Programs that QEMU has yet to load.
    // What QEMU could not do for some program, which ended it.
    std::atomic<bool> has_obstacle;
    std::array<char, 1024> obstacle;
    std::atomic<bool> out_of_counters;
    std::atomic<bool> lost_child;
    std::atomic<bool> has_sent_sigill;
    std::atomic<int32_t> execs_under_way;  // That are not followed. One that succeeds stays so.
    std::atomic<int32_t> tasks;
    std::atomic<uint32_t> counters;
  };

  // These return null, with errno set, on failure.
  static std::unique_ptr<Channel> Create(const TraceSettings& settings);
  static std::unique_ptr<Channel> Attach(const Descriptor& file);

  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int fd() const { return file_.get(); }
  const TraceSettings& settings() const;
  Status& status();

  // Every instruction adds one to some counter: its site's, or its thread's.
  uint32_t NewCounter();
  Counter& counter(uint32_t index);
  // What is added to it counts for each of `others`. Null if counters are getting scarce.
  Counter* NewCounterForAll(std::span<const Counter* const> others);
  // Fewer under a limit on the size of files, which holds for shared memory too.
  uint32_t max_counters() const { return max_counters_; }

  // For tracing. `encode` gets the message's number; messages arrive in that order. Waits for
  // room, and ends the process if the recorder is gone.
  void Send(absl::FunctionRef<Bytes(uint64_t number)> encode);
  // For the `encode` of a sample: its number among the samples.
  uint64_t next_sample();
  // Sends a message, and waits for the answer whose number is one more than the message's.
  std::string Ask(absl::FunctionRef<Bytes(uint64_t number)> encode);
  static constexpr size_t kLongestAnswer = 1 << 20;
  void Answer(uint64_t number, Bytes answer);

  // For tracing. `send` sends a sample of `thread`, which then waits while the recorder looks at
  // it.
  void Lend(const Machine& thread, absl::FunctionRef<void()> send);
  // For the recorder, as it takes the sample with that number. `look` may use the thread.
  void Borrow(const Architecture& arch, uint64_t sample,
              absl::FunctionRef<void(const Machine&)> look);

  // Where one thread both sends and receives, `receive_all` takes the place of that wait.
  void MakeRoomBy(std::function<void()> receive_all) { receive_all_ = std::move(receive_all); }

  // For the recorder. The next message, or nothing if none is waiting. It lasts until the next
  // call.
  Bytes Receive();

 private:
  struct Shared;

  Channel(Shared* shared, uint32_t max_counters) : shared_(shared), max_counters_(max_counters) {}
  // With the lock of the senders.
  void Put(Bytes message);
  void WaitForRoom(uint64_t end);
  void ExpectRecorder();
  void WaitForRecorder();

  Descriptor file_;  // Only the recorder keeps one.
  Shared* shared_;
  uint32_t max_counters_;
  std::function<void()> receive_all_ = nullptr;
  const Machine* lent_ = nullptr;  // Only with `receive_all_`.
  uint64_t received_ = 0;
  // The other side's count is read only when this one runs out, as each read moves a cache line.
  uint64_t seen_sent_ = 0;
  uint64_t seen_released_ = 0;
};

// What follows a sample's record in a message. Both ends are the same build on the same
// machine, so frames go as they are in memory.
struct SampleTrailer {
  uint32_t counter = 0;
  const TrueStack* truth = nullptr;
  // From the true SP up, and at most kMaxStack. If not empty, it stands for the record's dump.
  Bytes stack;

  static constexpr uint64_t kMaxStack = 1 << 20;
};

// One sample's stack bytes are mostly the last one's. So both ends keep a mirror, in which a byte's
// place goes by its address, and only the bytes at either end of the stack are sent. Of the
// frames, only those that have changed are.
class TrailerWriter {
 public:
  // `number` is the message's. A gap means that the reader may have had another writer's bytes.
  void Append(const SampleTrailer& trailer, uint64_t number, ByteWriter& message);

 private:
  // It is compared with the stack at each sample, which is quickest if the two are aligned alike.
  struct alignas(64) Mirror : std::array<uint8_t, 2 * SampleTrailer::kMaxStack> {};

  std::unique_ptr<Mirror> mirror_ = std::make_unique<Mirror>();
  // Where the last stack is in it.
  size_t last_start_ = 0;
  size_t last_end_ = 0;
  uint64_t next_number_ = 0;
};

class TrailerReader {
 public:
  // Nothing if the bytes are damaged. The result lasts until the next call.
  std::optional<SampleTrailer> Read(Bytes bytes);
  void Forget(uint32_t thread) { truths_.erase(thread); }

 private:
  std::unordered_map<uint32_t, TrueStack> truths_;  // Each thread's last.
  std::vector<TrueFrame> added_;
  std::vector<uint8_t> mirror_ = std::vector<uint8_t>(2 * SampleTrailer::kMaxStack);
};

}  // namespace truestack
