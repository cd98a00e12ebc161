// What the recorder knows of Linux and QEMU on one architecture. The frame offsets here are kept
// apart from the engine's on purpose, so that one mistake cannot cancel itself out.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "unwind/arch/architecture.h"
#include "unwind/io/byte_reader.h"

namespace truestack {

// A stopped guest thread, as the kernel would see it.
class Machine {
 public:
  explicit Machine(const Architecture& arch) : arch_(arch) {}
  virtual ~Machine() = default;

  const Architecture& arch() const { return arch_; }

  virtual uint64_t ReadRegister(int gdb_number) const = 0;
  // Where the host has the register whenever it may be read, as a word in its own byte order. Null
  // if there is no such place.
  virtual const uint8_t* HomeOf(int /*gdb_number*/) const { return nullptr; }
  // kNoRegister reads as 0.
  virtual void ReadRegisters(std::span<const int> gdb_numbers, uint64_t* values) const {
    for (const int number : gdb_numbers)
      *values++ = number == kNoRegister ? 0 : ReadRegister(number);
  }
  // As many of the `size` bytes at `address` as can be read before a fault. They last until the
  // next read.
  virtual Bytes Memory(uint64_t address, uint64_t size) const = 0;

  std::optional<uint64_t> ReadWord(uint64_t address) const {
    ByteReader memory(Memory(address & arch_.word_mask(), arch_.word_size), arch_.byte_order);
    const uint64_t word = memory.Word(arch_.word_size);
    return memory.ok() ? std::optional(word) : std::nullopt;
  }

 private:
  const Architecture& arch_;
};

// One that the recorder can change, too.
class Cpu : public Machine {
 public:
  using Machine::Machine;

  virtual void WriteRegister(int gdb_number, uint64_t value) = 0;
  // Only for memory that the guest, or a system call, has just written.
  virtual void WriteMemory(uint64_t address, Bytes bytes) = 0;
};

// The system calls that the recorder watches.
enum class Syscall {
  kOther,
  kMmap,
  kMmap2,    // The offset counts units of 4,096 bytes.
  kOldMmap,  // The one argument points to all six.
  kMunmap,
  kMprotect,
  kMremap,
  kChangeMappings,  // Any other that may. Every mapping is then read again, which is slow.
  kSigaction,
  kOldSigaction,
  kSigprocmask,
  kSigreturn,
  kOldSigreturn,
  kExit,
  kExec,
  kExecAt,
  kPrctl,
  kGetrandom,
  kSysinfo,
  kFstat,
  kFstatat,
  kStatx,
  kClone,
  kFork,
  kVfork,
  kKill,    // The signal is the second argument.
  kTgkill,  // It is the third.
};

inline bool ChangesMappings(Syscall syscall) {
  return syscall >= Syscall::kMmap && syscall <= Syscall::kChangeMappings;
}

inline bool IsExec(Syscall syscall) {
  return syscall == Syscall::kExec || syscall == Syscall::kExecAt;
}

inline bool IsSigreturn(Syscall syscall) {
  return syscall == Syscall::kSigreturn || syscall == Syscall::kOldSigreturn;
}

using SyscallNumbers = std::vector<std::pair<Syscall, std::vector<int>>>;

// Those of asm-generic/unistd.h, which every newer 64-bit architecture uses.
SyscallNumbers GenericSyscalls();

// How the kernel follows frame pointers when it takes a sample.
struct KernelWalk {
  int next_offset;
  int return_offset;
  int alignment;
  bool must_rise;
  bool starts_with_lr = false;  // It stores LR in place of the first record's return address.
  bool stops_at_zero = false;   // It stores no return address of 0.
};

// For a walk that KernelWalk cannot describe. It appends what follows the user marker.
using ChainWalker = void(const Machine& machine, uint64_t pc, std::vector<uint64_t>& chain);

// Where the interrupted registers lie, from SP at a handler's first instruction.
struct SignalFrameLayout {
  int pc;
  int sp;
  int lr;
  int first_argument;
};

// The fields of `struct stat` that differ from run to run.
struct StatLayout {
  int inode = 8;
  int size = 48;
  int blocks = 64;
  int access_time = 72;
  int times_size = 48;
};

// Registers that perf records and QEMU's accessor leaves out. They are read from the CPU's state,
// at a distance from one that the accessor has. All go by GDB's numbers.
struct HiddenRegisters {
  int first = 0;  // This one and all above it.
  int anchor = 0;
  int offset = 0;  // From the anchor to the first, in bytes.
  int stride = 0;
};

// Where QEMU has one of Architecture::vectors.
struct VectorHome {
  std::vector<std::string> names;  // What its plugin API may call the register that holds it.
  int shift;                       // Within that register, in bits.
  int offset;                      // In version 7.2: in bytes, from the register `vector_anchor`.
};

// GDB's numbers that QEMU leaves out when it lists the registers in order.
struct GdbGap {
  int first = 0;
  int count = 0;

  int PlaceOf(int gdb_number) const { return gdb_number - (gdb_number < first ? 0 : count); }
};

using SyscallArguments = std::array<uint64_t, 6>;

// By GDB's numbers.
struct SyscallRegisters {
  int number = 0;
  std::array<int, 6> arguments;
  int result = 0;
  int clone_flags = 0;  // Which of the arguments they are.
  // Where a flag tells that a call has failed. The result is then the error's number, not negated.
  int error = 0;
  uint64_t error_bit = 0;
};

// For the four bytes at an instruction, read as a number.
struct CodePattern {
  uint32_t mask;
  uint32_t value;
};

// An instruction that is shorter, or that ends its mapping, reads as if zeros followed.
bool MatchesAny(std::span<const CodePattern> patterns, Bytes code, std::endian byte_order);

// What must be known of an instruction to step it through QEMU's GDB stub.
struct InstructionShape {
  enum Kind {
    kPlain,
    kUnsized,  // It cannot jump, so a step shows its size. `size` covers only its opcode.
    kSyscall,
    kTrap,          // It raises SIGTRAP, as a step does.
    kEmulatedCall,  // QEMU does the work of the function that starts here, and returns from it.
    kLoadExclusive,
    kStoreExclusive,
  };

  int size = 0;
  Kind kind = kPlain;
  int syscall_number = 0;  // Where the instruction holds it.
};

// `code` is at `pc`, and is cut short only where memory ends.
using ShapeReader = InstructionShape(ByteReader code, uint64_t pc, const Machine& machine);

// What an exclusive load or store is about to do.
struct ExclusiveAccess {
  uint64_t address;
  int element_size;
  std::vector<uint64_t> elements;  // What a store writes. For a load, only their number counts.
  int status_register;             // By GDB's number, or kNoRegister.
  uint64_t success;                // What a store leaves there if it succeeds.
};

// Where the truth's witnesses see less than execution shows.
struct WitnessLimits {
  bool gdb_stops_at_signals = false;      // It does not know QEMU's trampolines.
  bool gdb_stops_before_clone = false;    // It ends a thread's backtrace one frame short.
  bool library_calls_coroutines = false;  // A coroutine itself reports no caller.
};

struct Target {
  const Architecture* arch;  // Filled in by TargetOf().
  std::string_view uname;
  std::string_view triple;       // Debian's cross sysroot is /usr/TRIPLE.
  std::string_view multiarch;    // Debian's own libraries are in lib/MULTIARCH.
  std::string_view debian_port;  // Empty if Debian 12 has none.
  std::string_view loader;

  std::string_view qemu;
  std::string_view qemu_cpu;
  std::string_view qemu_register_prefix;  // Of QEMU's PREFIX_cpu_gdb_read_register.
  HiddenRegisters hidden_registers;
  // Registers of 32 bits that QEMU 7.2 keeps as they are, and that no mark can be put in: GDB's
  // number, and the distance in bytes from register 0. They are quicker to sample from there.
  std::vector<std::pair<int, int>> narrow_homes;
  GdbGap gdb_gap;
  std::vector<VectorHome> vector_homes;
  int vector_anchor = 0;  // By GDB's number.

  const Architecture* wider_kernel = nullptr;  // The 64-bit kernel that also runs its programs.
  std::optional<KernelWalk> walk;  // Without this or the next, a chain has not even the PC.
  ChainWalker* own_walk = nullptr;
  uint64_t chain_address_mask = UINT64_MAX;
  // `perf record --call-graph fp` adds this register.
  std::string_view register_added_to_fp;

  int signal_number_register;  // By GDB's numbers; kNoRegister where it is passed on the stack.
  SignalFrameLayout signal_frame;
  SignalFrameLayout siginfo_frame;
  // Where QEMU's versions differ: how much higher than those say the frame at `sp` has everything.
  int (*signal_frame_shift)(const Machine& machine, uint64_t sp) = nullptr;
  // Where QEMU's frame breaks the ABI. It is called at each handler's first instruction.
  void (*mend_signal_frame)(Cpu& cpu) = nullptr;
  // By GDB's number: a register that sigreturn must leave alone, but for which QEMU 7.2 loads that
  // of the newest thread.
  int thread_pointer = kNoRegister;
  // The code that a [sigpage] must start with, where trampolines are told apart by their offsets.
  std::string_view first_trampoline;

  // Whether an instruction that pushes its own end as a call does is none. `next` is the code
  // there, and it has jumped over `skipped` bytes of that.
  bool (*only_pushes_pc)(Bytes next, uint64_t skipped) = nullptr;
  // Whether an instruction is a call that links through another register than LR.
  bool (*has_own_link)(ByteReader code) = nullptr;
  // Whether an instruction that sets LR as a call does is none.
  bool (*fetches_pc)(ByteReader code) = nullptr;
  // If the instruction reads the CPU's clock, the registers that get it, low part first.
  std::vector<int> (*timestamp_registers)(ByteReader code) = nullptr;
  // Those that return through LR. Where calls push, a return is known by its pop.
  std::vector<CodePattern> returns;
  // The instructions that are meant to raise SIGILL. At any other, QEMU lacks something.
  std::vector<CodePattern> traps;
  SyscallNumbers syscalls;
  StatLayout stat;

  // Without these, only a plugin can record.
  SyscallRegisters syscall_registers;
  ShapeReader* read_shape = nullptr;
  // Needed if `read_shape` reports exclusive loads and stores.
  ExclusiveAccess (*read_exclusive)(ByteReader code, const Machine& machine) = nullptr;

  WitnessLimits witnesses;

  bool walks() const { return walk || own_walk != nullptr; }
  Syscall SyscallOf(int64_t number) const;
};

// targets/FOLDER.cc defines one of these for each of its architectures, as NameTarget().
using TargetMaker = Target();

const Target& TargetOf(const Architecture& arch);

inline const Target& KernelOf(const Target& task, bool is_64_bit) {
  return is_64_bit && task.wider_kernel != nullptr ? TargetOf(*task.wider_kernel) : task;
}

}  // namespace truestack
