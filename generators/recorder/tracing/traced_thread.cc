#include "generators/recorder/tracing/traced_thread.h"

namespace truestack {
namespace {

Counter* NewCounter(Channel& channel) { return &channel.counter(channel.NewCounter()); }

}  // namespace

TracedThread::TracedThread(TracedProcess& process, Cpu& cpu)
    : process_(process),
      cpu_(cpu),
      calls_(process, cpu_),
      sampler_(process.target(),
               KernelOf(process.target(), process.channel().settings().as_64_bit_kernel),
               process.event()),
      tid_(process.StartThread()),
      repeatability_(process.channel().settings(), tid_),
      is_alone_(tid_ == process.pid()),
      sampling_(!process.channel().settings().skip_loader || tid_ != process.pid()),
      period_(process.channel().settings().period),
      until_sample_(period_),
      instructions_(NewCounter(process.channel())) {}

[[gnu::flatten]] bool TracedThread::ReachBlock(Instruction& first) {
  if (first.starts_handler || timestamp_read_ != nullptr || replaced_error_ != 0) return false;
  Reach(first);
  return true;
}

[[gnu::flatten]] void TracedThread::Reach(Instruction& instruction) {
  calls_.Reach(instruction);
  if (const auto unrun = calls_.TakeUnrun(); !unrun.empty()) [[unlikely]]
    Uncount(unrun);
  return_address_ = calls_.stack().innermost_return_address();
}

void TracedThread::Uncount(std::span<Instruction* const> instructions) {
  if (period_ != 0) {
    until_sample_ += instructions.size();
    *instructions_ -= instructions.size();
    return;
  }
  const std::lock_guard lock(process_.space());
  for (const Instruction* instruction : instructions) {
    if (Counter* runs = process_.KnownSite(*instruction, return_address_)) --*runs;
  }
}

void TracedThread::AfterBranch(Instruction& instruction) {
  if (--until_blocks_ == 0) [[unlikely]] {
    until_blocks_ = kBranchesBeforeBlocks;
    if (run_blocks_ && sampling_ && !process_.has_threads()) run_blocks_();
  }
  if (calls_.FallsThroughTo(instruction) || !calls_.BranchesInFrameTo(instruction) ||
      !OnlyCounts(instruction))
    AfterAnything(instruction);
}

void TracedThread::AfterAnything(Instruction& instruction) {
  if (const Instruction* read = timestamp_read_; read && process_.InLoader(instruction.address))
    repeatability_.AfterLoaderReadsTimestamp(
        cpu_, cpu_.Memory(read->address, read->next - read->address));
  timestamp_read_ = instruction.reads_timestamp ? &instruction : nullptr;
  const Target& target = process_.target();
  if (const int error = std::exchange(replaced_error_, 0);
      error != 0 && instruction.address == calls_.previous()->next) {
    const SyscallRegisters& call = target.syscall_registers;
    cpu_.WriteRegister(call.result, call.error_bit != 0 ? error : -error);
  }
  if (target.mend_signal_frame != nullptr && instruction.starts_handler) {
    const std::lock_guard lock(process_.space());
    target.mend_signal_frame(cpu_);
  }
  const Instruction* before = calls_.previous();
  Reach(instruction);
  if (instruction.starts_handler && HasNeverFinished(before)) faulted_ = before;
  if (timestamp_read_ != nullptr) calls_.LookAtNext();

  // The loader also runs a program's IFUNC resolvers, but from inside a call.
  if (!sampling_) sampling_ = instruction.in_program && return_address_ == 0;
  const bool by_site = sampling_ && period_ == 0;
  if (by_site && CountRecentSite(instruction)) return;
  Counter& counter = by_site ? ReachSite(instruction) : *instructions_;
  if (by_site && process_.is_shared()) {
    counter.fetch_add(1, std::memory_order_relaxed);
  } else {
    CountAlone(counter);
  }
  if (sampling_ && period_ != 0 && --until_sample_ == 0) {
    until_sample_ = period_;
    const std::lock_guard lock(process_.space());
    Sample(instruction.address, 0);
  }
}

Counter& TracedThread::ReachSite(const Instruction& instruction) {
  if (Counter* runs = process_.CachedSite(instruction, return_address_)) return *runs;
  const std::lock_guard lock(process_.space());
  const auto [runs, new_index] = process_.FindSite(instruction, return_address_);
  if (new_index) Sample(instruction.address, *new_index);
  return *runs;
}

void TracedThread::Sample(uint64_t pc, uint32_t counter) {
  const TraceSettings& settings = process_.channel().settings();
  until_blocks_ = kBranchesBeforeBlocks;
  const uint64_t sp = calls_.ReadSp();
  TrueStack& truth = calls_.stack().Snapshot(pc, sp);
  truth.thread = tid_;
  if (!std::exchange(has_sent_stack_, true)) truth.unchanged = 0;
  perf::Sample sample = sampler_.Take(cpu_, pc);
  // A record's other fields take less than this of its 64 KiB.
  constexpr uint64_t kOtherFields = 2048;
  Bytes stack;
  if (settings.stack_apart && sample.stack.size() + kOtherFields < perf::kMaxRecordSize)
    stack = sample.stack;
  if (const uint64_t size = calls_.stack().base() - sp;
      settings.whole_stack && size + kOtherFields > settings.user_stack_size &&
      size <= SampleTrailer::kMaxStack) {
    stack = cpu_.Memory(sp, size);
    sample.stack = stack.first(std::min(stack.size(), sample.stack.size()));
  }
  const auto send = [&] {
    calls_.stack().NoteSample(
        process_.Send(tid_, {.body = sample}, SampleTrailer{counter, &truth, stack}));
  };
  if (!settings.lends_threads) return send();
  process_.channel().Lend(cpu_, send);
}

void TracedThread::BeforeSyscall(int64_t number, SyscallArguments arguments) {
  for (uint64_t& argument : arguments) argument &= cpu_.arch().word_mask();
  last_syscall_ = calls_.previous();
  // The PC is no guide: on i686 the C library enters the kernel through a stub in the loader.
  syscall_ = {process_.target().SyscallOf(number), arguments,
              process_.InLoader(calls_.stack().innermost_return_address())};
  const std::lock_guard lock(process_.space());
  process_.mappings().BeforeSyscall(syscall_);
  switch (syscall_.kind) {
    case Syscall::kSigaction:
    case Syscall::kOldSigaction:
      process_.InstallHandler(cpu_, syscall_.kind, arguments[0], arguments[1]);
      break;
    case Syscall::kSigprocmask:
      calls_.OnSigprocmask();
      break;
    case Syscall::kClone:
      sp_before_clone_ = calls_.ReadSp();
      [[fallthrough]];
    case Syscall::kFork:
    case Syscall::kVfork:
      is_alone_ = false;
      break;
    case Syscall::kExit:
      process_.Send(tid_, {.body = perf::Exit{}});
      has_sent_stack_ = false;  // A pending signal may put the exit off.
      break;
    default:
      break;
  }
}

void TracedThread::AfterSyscall(int64_t result) {
  constexpr uint64_t kSetName = 15;
  const std::lock_guard lock(process_.space());
  process_.mappings().AfterSyscall(cpu_, syscall_, result);
  if (IsSigreturn(syscall_.kind) && result != kRestartSyscall) calls_.OnSigreturn();
  // posix_spawn gives its child a stack.
  if (syscall_.kind == Syscall::kClone && result == 0 && calls_.ReadSp() != sp_before_clone_)
    calls_.OnNewStack();
  if (syscall_.kind == Syscall::kPrctl && syscall_.arguments[0] == kSetName && result == 0) {
    Rename(syscall_.arguments[1]);
  }
  repeatability_.AfterSyscall(cpu_, syscall_, result);
}

bool TracedThread::HasNeverFinished(const Instruction* instruction) const {
  return instruction != nullptr && instruction != last_syscall_ &&
         instruction->effect == Instruction::Effect::kUnknown;
}

const Instruction* TracedThread::FaultingInstruction() const {
  if (HasNeverFinished(calls_.previous())) return calls_.previous();
  return HasNeverFinished(faulted_) ? faulted_ : nullptr;
}

void TracedThread::ReplaceError(int error) {
  replaced_error_ = error;
  calls_.LookAtNext();
}

void TracedThread::Rename(uint64_t name_address) {
  ByteReader name(cpu_.Memory(name_address, 15));
  process_.Send(tid_, {.body = perf::Comm{.name = name.PaddedString(name.remaining())}});
}

void TracedThread::AfterForkInChild() {
  tid_ = process_.StartAsChildOf(tid_);
  repeatability_ = Repeatability(process_.channel().settings(), tid_);
  has_sent_stack_ = false;
  instructions_ = NewCounter(process_.channel());
}

}  // namespace truestack
