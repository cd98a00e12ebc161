// What truestack knows of an architecture, as data. Nothing here depends on the host.
#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace truestack {

// Registers go by their DWARF numbers, all of which are below this.
inline constexpr int kMaxRegisters = 33;
inline constexpr int kNoRegister = -1;

constexpr uint64_t Bit(int number) { return uint64_t{1} << number; }

constexpr uint64_t Bits(std::initializer_list<int> numbers) {
  uint64_t mask = 0;
  for (const int number : numbers) mask |= Bit(number);
  return mask;
}

// A register that perf can record.
struct Register {
  std::string name;  // As `perf record --user-regs` spells it.
  int perf;
  int dwarf;  // kNoRegister if unwinding has no use for it.
  int gdb;
};

// Where a function with a frame pointer keeps its caller's, and its return address, as offsets
// from the frame pointer.
struct FrameRecordLayout {
  int next;
  int return_address;
  // False where compilers use other layouts unless asked, so unknown code cannot be trusted.
  bool is_standard;
};

// The code that a signal handler returns to, and the saved registers that it finds on the stack.
struct SignalTrampoline {
  struct Instruction {
    int offset;
    int context;  // Where `saved` starts, from SP at this instruction.
  };

  std::string_view code;
  std::vector<Instruction> instructions;
  std::vector<int> saved;  // One register, or kNoRegister, per word.
};

// What the PLT has pushed by the time it jumps to the loader, to bind a symbol on its first call.
struct LazyBindingFrame {
  int size = 0;                       // Above SP, up to the caller's SP.
  std::optional<int> return_address;  // From SP. Nothing if it is still in LR.
};

struct Architecture {
  std::string_view name;
  std::vector<std::string_view> uname_prefixes;
  int elf_machine;
  int word_size;
  std::endian byte_order = std::endian::little;

  std::vector<Register> registers;  // In perf's order.
  int pc;
  int sp;
  int fp;
  int lr = kNoRegister;  // kNoRegister where a call pushes its return address.
  uint64_t callee_saved;

  // Clears what is not address in a code pointer: the Thumb bit, a signature.
  uint64_t code_address_mask;
  FrameRecordLayout frame_record;
  // Whether the kernel links a record of the interrupted FP and LR into the frame-pointer chain.
  bool signal_frame_has_record = false;
  std::vector<SignalTrampoline> signal_trampolines;
  LazyBindingFrame lazy_binding;
  int syscall_result = 0;
  // Further slots where a 64-bit kernel puts a 32-bit task's registers: perf's number, then
  // DWARF's.
  std::vector<std::pair<int, int>> compat_registers;

  bool has_lr() const { return lr != kNoRegister; }
  bool has_thumb() const { return (code_address_mask & 1) == 0; }
  uint64_t word_mask() const { return word_size == 8 ? UINT64_MAX : UINT32_MAX; }

  const Register* FindRegister(std::string_view register_name) const;
  const Register& DwarfRegister(int dwarf) const;
  // perf's `sample_regs_user` with every register.
  uint64_t FullPerfMask() const;
};

std::span<const Architecture* const> Architectures();

// These return null for an architecture that has no description.
const Architecture* ArchitectureNamed(std::string_view name);
const Architecture* ArchitectureOfUname(std::string_view machine);
const Architecture* ArchitectureOfElf(int machine, int word_size, std::endian byte_order);

// "i686, x86_64, ...", for messages.
std::string ArchitectureNames();

const Architecture& I686();
const Architecture& X86_64();
const Architecture& Armv7();
const Architecture& Aarch64();

}  // namespace truestack
