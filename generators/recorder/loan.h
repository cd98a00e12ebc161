// Keeps a thread stopped at a sample, and lends its registers and memory to the recorder meanwhile.
// It lies in the channel's shared memory.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <bitset>
#include <chrono>

#include "absl/functional/function_ref.h"
#include "generators/kernel_model/target.h"

namespace truestack {

class Loan {
 public:
  static constexpr size_t kLongestRead = 1 << 20;

  void Initialize();

  // For tracing. `send` sends the sample. Returns once the recorder has ended the loan.
  // `expect_recorder` is called now and then, and ends the process if that has gone.
  void Lend(const Machine& thread, const uint64_t& next_sample, absl::FunctionRef<void()> send,
            absl::FunctionRef<void()> expect_recorder);

  // The rest is for the recorder, which names the sample by its number. If the thread has died, its
  // registers are 0 and no memory can be read.
  bool AwaitThread(uint64_t sample);  // Comes first. Returns whether it is alive.
  uint64_t ReadRegister(uint64_t sample, int gdb_number);
  Bytes Memory(uint64_t sample, uint64_t address, uint64_t size);
  void End(uint64_t sample);
  // Returns as soon as the next sample has been sent.
  void AwaitNext(std::chrono::microseconds longest);

 private:
  enum Turn : uint32_t { kNobody, kRecorder, kThread };

  void Pass(Turn turn);
  // Returns whether the turn has changed.
  bool AwaitChange(Turn from, std::chrono::microseconds longest);
  bool IsOf(uint64_t sample) const { return turn_ == kRecorder && sample_ == sample; }
  bool AskThread(uint64_t sample);

  pthread_mutex_t lender_;
  std::atomic<uint32_t> turn_;
  std::atomic<uint32_t> sleepers_;
  std::atomic<uint64_t> sample_;
  // By GDB's numbers. Those of the architecture's description are there from the start.
  std::array<uint64_t, 128> registers_;
  std::bitset<128> has_register_;
  int wanted_register_;  // Or kNoRegister for memory.
  uint64_t address_;
  uint64_t size_;
  uint64_t size_read_;  // What `bytes_` holds of those, as they are at this sample.
  // The recorder has read memory at this sample, and will likely want the same at the next.
  bool was_read_;
  std::array<uint8_t, kLongestRead> bytes_;
};

// The recorder's view of the thread that is lent.
class BorrowedThread final : public Machine {
 public:
  BorrowedThread(const Architecture& arch, Loan& loan, uint64_t sample)
      : Machine(arch), loan_(loan), sample_(sample) {
    loan_.AwaitThread(sample_);
  }
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;
  ~BorrowedThread() override { loan_.End(sample_); }

  uint64_t ReadRegister(int gdb_number) const override {
    return loan_.ReadRegister(sample_, gdb_number);
  }
  Bytes Memory(uint64_t address, uint64_t size) const override {
    return loan_.Memory(sample_, address, size);
  }

 private:
  Loan& loan_;
  uint64_t sample_;
};

}  // namespace truestack
