#include "generators/recorder/loan.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "generators/recorder/channel.h"

namespace truestack {
namespace {

using std::chrono_literals::operator""us;

// Waking a process that sleeps takes about this long, so a shorter wait is spent awake.
constexpr auto kLongestSpin = 40us;
// Between two looks at whether the other side is alive.
constexpr auto kLongestSleep = 20'000us;

}  // namespace

void Loan::Initialize() { InitializeRobust(lender_); }

void Loan::Pass(Turn turn) {
  turn_ = turn;
  if (sleepers_ != 0) syscall(SYS_futex, &turn_, FUTEX_WAKE, INT32_MAX);
}

// std::atomic's own wait has no time limit, and is private to a process.
bool Loan::AwaitChange(Turn from, std::chrono::microseconds longest) {
  const auto start = std::chrono::steady_clock::now();
  while (turn_ == from && std::chrono::steady_clock::now() - start < kLongestSpin) continue;
  if (turn_ != from) return true;
  const timespec timeout = {.tv_nsec = std::chrono::nanoseconds(longest).count()};
  ++sleepers_;
  syscall(SYS_futex, &turn_, FUTEX_WAIT, from, &timeout);
  --sleepers_;
  return turn_ != from;
}

void Loan::Lend(const Machine& thread, const uint64_t& next_sample, absl::FunctionRef<void()> send,
                absl::FunctionRef<void()> expect_recorder) {
  if (pthread_mutex_lock(&lender_) == EOWNERDEAD) pthread_mutex_consistent(&lender_);
  sample_ = next_sample;
  has_register_.reset();
  const auto read_register = [&](int number) {
    registers_[number] = thread.ReadRegister(number);
    has_register_[number] = true;
  };
  for (const Register& reg : thread.arch().registers) {
    if (reg.gdb != kNoRegister && reg.dwarf != kNoRegister) read_register(reg.gdb);
  }
  turn_ = kRecorder;
  send();
  if (sleepers_ != 0) syscall(SYS_futex, &turn_, FUTEX_WAKE, INT32_MAX);
  while (true) {
    while (!AwaitChange(kRecorder, kLongestSleep)) expect_recorder();
    if (turn_ == kNobody) break;
    if (wanted_register_ != kNoRegister) {
      read_register(wanted_register_);
    } else {
      const Bytes bytes = thread.Memory(address_, size_);
      size_ = std::ranges::copy(bytes, bytes_.begin()).out - bytes_.begin();
    }
    Pass(kRecorder);
  }
  pthread_mutex_unlock(&lender_);
}

bool Loan::AskThread(uint64_t sample) {
  Pass(kThread);
  while (!AwaitChange(kThread, kLongestSleep)) {
    const int result = pthread_mutex_trylock(&lender_);
    if (result == EBUSY) continue;
    if (result == EOWNERDEAD) pthread_mutex_consistent(&lender_);
    turn_ = kNobody;
    pthread_mutex_unlock(&lender_);
  }
  return IsOf(sample);
}

uint64_t Loan::ReadRegister(uint64_t sample, int gdb_number) {
  if (!IsOf(sample)) return 0;
  wanted_register_ = gdb_number;
  return has_register_[gdb_number] || AskThread(sample) ? registers_[gdb_number] : 0;
}

Bytes Loan::Memory(uint64_t sample, uint64_t address, uint64_t size) {
  if (!IsOf(sample)) return {};
  wanted_register_ = kNoRegister;
  address_ = address;
  size_ = std::min<uint64_t>(size, kLongestRead);
  return AskThread(sample) ? Bytes(bytes_).first(std::min<uint64_t>(size_, kLongestRead)) : Bytes();
}

void Loan::End(uint64_t sample) {
  if (IsOf(sample)) Pass(kNobody);
}

void Loan::AwaitNext(std::chrono::microseconds longest) { AwaitChange(kNobody, longest); }

}  // namespace truestack
