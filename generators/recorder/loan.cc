#include "generators/recorder/loan.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "generators/recorder/channel.h"

namespace truestack {
namespace {

using std::chrono_literals::operator""us;

// To be woken costs each side as much as a quick unwinder takes, so a short wait is spent awake.
constexpr auto kLongestSpin = 150us;
// Between two looks at whether the other side is alive.
constexpr auto kLongestSleep = 20'000us;

// Where waits are long, or the other side has no core, to spin only takes one from it. So after
// each failure, more and more waits go without.
bool SpinUntil(absl::FunctionRef<bool()> is_over) {
  constexpr int kMostSkipped = 255;
  thread_local int penalty = 0;
  thread_local int to_skip = 0;
  if (to_skip > 0) {
    --to_skip;
    return false;
  }
  const auto start = std::chrono::steady_clock::now();
  while (!is_over() && std::chrono::steady_clock::now() - start < kLongestSpin) continue;
  const bool has_succeeded = is_over();
  to_skip = has_succeeded ? 0 : penalty;
  penalty = has_succeeded ? penalty / 2 : std::min(2 * penalty + 1, kMostSkipped);
  return has_succeeded;
}

// An unwinder may ask for any address. To touch a file's mapping past the file's end would kill the
// guest with SIGBUS, so the kernel copies, unless a sandbox forbids that.
size_t CopyUpToFault(Bytes from, uint8_t* to) {
  const iovec local = {to, from.size()};
  const iovec remote = {const_cast<uint8_t*>(from.data()), from.size()};
  const ssize_t size = process_vm_readv(gettid(), &local, 1, &remote, 1, 0);
  if (size >= 0 || errno == EFAULT) return std::max<ssize_t>(size, 0);
  return std::ranges::copy(from, to).out - to;
}

}  // namespace

void Loan::Initialize() { InitializeRobust(lender_); }

void Loan::Pass(Turn turn) {
  turn_ = turn;
  if (sleepers_ != 0) syscall(SYS_futex, &turn_, FUTEX_WAKE, INT32_MAX);
}

// std::atomic's own wait has no time limit, and is private to a process.
bool Loan::AwaitChange(Turn from, std::chrono::microseconds longest) {
  const auto has_changed = [&] { return turn_ != from; };
  if (has_changed() || SpinUntil(has_changed)) return true;
  const timespec timeout = {.tv_nsec = std::chrono::nanoseconds(longest).count()};
  ++sleepers_;
  syscall(SYS_futex, &turn_, FUTEX_WAIT, from, &timeout);
  --sleepers_;
  return has_changed();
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
  const auto read_memory = [&] {
    size_read_ = CopyUpToFault(thread.Memory(address_, size_), bytes_.data());
  };
  for (const Register& reg : thread.arch().registers) {
    if (reg.gdb != kNoRegister && reg.dwarf != kNoRegister) read_register(reg.gdb);
  }
  turn_ = kThread;
  send();
  size_read_ = 0;
  if (std::exchange(was_read_, false)) read_memory();
  Pass(kRecorder);
  while (true) {
    while (!AwaitChange(kRecorder, kLongestSleep)) expect_recorder();
    if (turn_ == kNobody) break;
    if (wanted_register_ != kNoRegister) {
      read_register(wanted_register_);
    } else {
      read_memory();
    }
    Pass(kRecorder);
  }
  pthread_mutex_unlock(&lender_);
}

bool Loan::AwaitThread(uint64_t sample) {
  while (sample_ == sample && !AwaitChange(kThread, kLongestSleep)) {
    const int result = pthread_mutex_trylock(&lender_);
    if (result == EBUSY) continue;
    if (result == EOWNERDEAD) pthread_mutex_consistent(&lender_);
    turn_ = kNobody;
    pthread_mutex_unlock(&lender_);
  }
  return IsOf(sample);
}

bool Loan::AskThread(uint64_t sample) {
  Pass(kThread);
  return AwaitThread(sample);
}

uint64_t Loan::ReadRegister(uint64_t sample, int gdb_number) {
  if (!IsOf(sample)) return 0;
  wanted_register_ = gdb_number;
  return has_register_[gdb_number] || AskThread(sample) ? registers_[gdb_number] : 0;
}

Bytes Loan::Memory(uint64_t sample, uint64_t address, uint64_t size) {
  if (!IsOf(sample)) return {};
  was_read_ = true;
  size = std::min<uint64_t>(size, kLongestRead);
  const auto read = [&] {
    return Bytes(bytes_).first(std::min<uint64_t>(size_read_, kLongestRead));
  };
  if (const Bytes held = read(); address - address_ < held.size()) {
    const Bytes rest = held.subspan(address - address_);
    if (size <= rest.size()) return rest.first(size);
  }
  wanted_register_ = kNoRegister;
  address_ = address;
  size_ = size;
  return AskThread(sample) ? read() : Bytes();
}

void Loan::End(uint64_t sample) {
  if (IsOf(sample)) Pass(kNobody);
}

void Loan::AwaitNext(std::chrono::microseconds longest) {
  if (AwaitChange(kNobody, longest)) AwaitChange(kThread, longest);
}

}  // namespace truestack
