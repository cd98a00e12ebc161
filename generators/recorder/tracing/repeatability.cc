#include "generators/recorder/tracing/repeatability.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

constexpr StatLayout kStatx = {
    .inode = 32, .size = 40, .blocks = 48, .access_time = 64, .times_size = 64};

void Clear(Cpu& cpu, uint64_t address, size_t size) {
  cpu.WriteMemory(address, ByteWriter().Zeros(size).bytes());
}

// A file is the guest's own data, and stays as it is, unless it is the output that we were given.
bool IsStream(int fd, std::span<const FileIdentity> ours) {
  struct stat status {};
  if (fd < STDIN_FILENO || fd > STDERR_FILENO || fstat(fd, &status) != 0) return false;
  const FileIdentity file = {status.st_dev, status.st_ino};
  return !S_ISREG(status.st_mode) || (fd != STDIN_FILENO && std::ranges::count(ours, file) > 0);
}

// The loader looks at each library, and stdio at each stream, to learn its kind and block size.
void FixStat(Cpu& cpu, const SyscallInProgress& call, std::span<const FileIdentity> ours) {
  const auto& arguments = call.arguments;
  const bool statx = call.kind == Syscall::kStatx;
  const StatLayout& layout = statx ? kStatx : TargetOf(cpu.arch()).stat;
  const uint64_t buffer = arguments[statx ? 4 : call.kind == Syscall::kFstatat ? 2 : 1];
  if (call.from_loader) return Clear(cpu, buffer + layout.access_time, layout.times_size);

  const bool by_descriptor =
      call.kind == Syscall::kFstat || ByteReader(cpu.Memory(arguments[1], 1)).U8() == 0;
  const auto fd = static_cast<int32_t>(arguments[0]);
  if (!by_descriptor || !IsStream(fd, ours)) return;
  cpu.WriteMemory(buffer + layout.inode, ByteWriter(cpu.arch().byte_order).U64(fd + 1).bytes());
  Clear(cpu, buffer + layout.size, 8);
  Clear(cpu, buffer + layout.blocks, 8);
  Clear(cpu, buffer + layout.access_time, layout.times_size);
}

// qsort asks how much memory there is. The guest sees an idle machine with all of it free.
void FixSysinfo(Cpu& cpu, uint64_t buffer) {
  const int word = cpu.arch().word_size;
  const uint64_t memory = cpu.ReadWord(buffer + uint64_t{4} * word).value_or(0);
  ByteWriter fields(cpu.arch().byte_order);
  fields.Zeros(size_t{4} * word)
      .Word(word, memory)
      .Word(word, memory)
      .Zeros(size_t{4} * word)
      .U16(1);
  cpu.WriteMemory(buffer, fields.bytes());
}

}  // namespace

void Repeatability::AfterSyscall(Cpu& cpu, const SyscallInProgress& call, int64_t result) {
  if (result < 0) return;
  if (call.kind == Syscall::kFstat || call.kind == Syscall::kFstatat ||
      call.kind == Syscall::kStatx) {
    FixStat(cpu, call, own_streams_);
  } else if (call.kind == Syscall::kSysinfo) {
    FixSysinfo(cpu, call.arguments[0]);
  } else if (call.kind == Syscall::kGetrandom && random_) {
    // malloc draws a key.
    ByteWriter bytes;
    while (bytes.size() < static_cast<size_t>(result)) bytes.U8((*random_)());
    cpu.WriteMemory(call.arguments[0], bytes.bytes());
  }
}

void Repeatability::AfterLoaderReadsTimestamp(Cpu& cpu, Bytes code) {
  uint32_t value = ++timestamp_;
  for (const int reg :
       TargetOf(cpu.arch()).timestamp_registers(ByteReader(code, cpu.arch().byte_order)))
    cpu.WriteRegister(reg, std::exchange(value, 0));
}

}  // namespace truestack
