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

#include "unwind/io/byte_reader.h"

namespace truestack {

// Registers go by their DWARF numbers. Those whose number is not below this are given one that is.
inline constexpr int kMaxRegisters = 35;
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
  int dwarf;          // kNoRegister if unwinding has no use for it.
  int gdb;            // kNoRegister if QEMU lacks it. Recordings then hold 0.
  std::string alias;  // Another name that users know it by.
};

// A callee-saved register that tables describe and no walk needs: a floating-point or vector one,
// or a field of flags. These go by numbers from kFirstVector on, in the order of their list.
struct VectorRegister {
  std::string name;
  std::string operand;  // How a .cfi directive names it.
  int column;
  int size;  // Of its slot.
  // If it is half of a register that has a column too: that column. The low half comes first.
  int pair_column = kNoRegister;
  // If it is four bits of a word: the lowest of them.
  std::optional<int> field_shift = std::nullopt;
};

inline constexpr int kFirstVector = 64;
inline constexpr int kEndOfVectors = 100;

// Which key a return address is signed with.
enum class Signing : uint8_t { kNone, kKeyA, kKeyB };

// Where a function with a frame pointer keeps its caller's, and its return address, as offsets
// from the frame pointer. An architecture that has no such record leaves it empty.
struct FrameRecordLayout {
  int next = 0;
  int return_address = 0;
  // False where compilers use other layouts unless asked, so unknown code cannot be trusted.
  bool is_standard = false;
  // Its return address is the one that the call pushed, so the caller's SP is just above it.
  bool tops_frame = false;

  bool exists() const { return next != return_address; }
};

// Where every frame starts with a pointer to its caller's, so that SP is the frame pointer. A null
// one ends the stack. The kernel's chain has the PC, then LR whatever it holds, then the return
// address that each caller's frame holds. At a signal it repeats the user marker and starts over.
//
//              | return address |  stored by the callee, if it makes calls
//   CFA -----> | back chain     |
//              | ...            |
//   SP ------> | back chain     |  = CFA
struct BackChainLayout {
  int return_address;  // From the CFA.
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
  // Its place in a [sigpage], if that is fixed. A recording has no bytes of that page.
  std::optional<uint64_t> page_offset;
  bool is_only_in_vdso = false;  // Never in a [sigpage].
  // Where places in that page are not fixed: the word at SP that tells its frame from the other
  // kind.
  std::optional<uint32_t> frame_mark;
};

// What the PLT has pushed by the time it jumps to the loader, to bind a symbol on its first call.
struct LazyBindingFrame {
  int size = 0;                       // Above SP, up to the caller's SP.
  std::optional<int> return_address;  // From SP. Nothing if it is still in LR.
};

// The jump of a PLT stub.
struct SlotJump {
  uint64_t slot;     // What it jumps through.
  uint64_t stub;     // Where its stub starts.
  uint64_t end = 0;  // Needed only for stubs among the code.
};

// `in` is at `address`, and spans the whole section. `got` is set only for i686, and for stubs
// among the code.
using PltMatcher = std::optional<SlotJump>(ByteReader in, uint64_t address,
                                           std::optional<uint64_t> got);

struct Architecture {
  std::string_view name;
  std::vector<std::string_view> uname_prefixes;
  int elf_machine;
  int word_size;
  std::endian byte_order = std::endian::little;
  int instruction_alignment = 1;  // Outside Thumb state.
  std::string_view compat;        // The 32-bit architecture whose programs its kernel also runs.

  std::vector<Register> registers;  // In perf's order.
  int pc;
  int sp;
  int fp;
  int lr = kNoRegister;  // kNoRegister where a call pushes its return address.
  // A second link register. A call through it leaves LR alone, and follows no calling convention.
  int alternate_lr = kNoRegister;
  uint64_t callee_saved;
  std::vector<VectorRegister> vectors;
  // How a .cfi directive names a register. If null, it goes by its column.
  std::string (*operand_of)(const Register& reg) = nullptr;
  // A table's columns below this are registers' own numbers.
  int dwarf_registers = 33;
  // Columns of the other registers that unwinding needs: the column, then the number it goes by.
  std::vector<std::pair<int, int>> other_columns;
  // The bytes above a caller's SP where its callee may save registers.
  int linkage_area = 0;
  // The bytes below SP from which an epilogue loads registers after it has released its frame.
  int red_zone = 0;
  // The bytes below SP that a signal leaves alone.
  int safe_below_sp = 0;
  // How far above the caller's SP tables put the CFA.
  int register_save_area = 0;

  // Clears what is not address in a code pointer: the Thumb bit, a signature.
  uint64_t code_address_mask;
  // If the instruction signs LR or takes its signature off: how that leaves it. Null where return
  // addresses are never signed.
  std::optional<Signing> (*signing_after)(ByteReader code) = nullptr;
  FrameRecordLayout frame_record;
  // The record that JITs make, where that is not the one that the kernel follows.
  std::optional<FrameRecordLayout> generated_record;
  std::optional<BackChainLayout> back_chain;
  // Whether the kernel links a record of the interrupted FP and LR into the frame-pointer chain.
  bool signal_frame_has_record = false;
  // Whether the kernel's chain has LR in place of the first record's return address.
  bool chain_starts_with_lr = false;
  std::vector<SignalTrampoline> signal_trampolines;
  LazyBindingFrame lazy_binding;
  PltMatcher* match_plt_stub = nullptr;
  // Set where linkers put PLT stubs among the code, and in no section of their own.
  int longest_stub_among_code = 0;
  // How far past its symbol a function may be entered from its own module.
  int local_entry_offset = 0;
  int syscall_result = 0;
  // The first that carries an exception to its handler, if tables show that it is saved for that.
  int exception_register = 0;
  // Slots of a sample that only some kernels fill, beyond `registers`: perf's number, then DWARF's.
  std::vector<std::pair<int, int>> extra_perf_slots;

  // The record that code is likeliest to make.
  const FrameRecordLayout& usual_record() const {
    return generated_record ? *generated_record : frame_record;
  }
  bool has_lr() const { return lr != kNoRegister; }
  bool has_thumb() const { return (code_address_mask & 1) == 0; }
  uint64_t lr_mask() const { return has_lr() ? Bit(lr) : 0; }
  // The register that a return address is restored to.
  int return_register() const { return has_lr() ? lr : pc; }
  int pushed_by_call() const { return has_lr() ? 0 : word_size; }
  uint64_t word_mask() const { return word_size == 8 ? UINT64_MAX : UINT32_MAX; }

  // kMaxRegisters or more if unwinding has no use for the column.
  uint64_t RegisterOfColumn(uint64_t column) const {
    if (column < static_cast<uint64_t>(dwarf_registers)) return column;
    for (const auto& [other, number] : other_columns) {
      if (column == static_cast<uint64_t>(other)) return number;
    }
    return column < kMaxRegisters ? kMaxRegisters : column;
  }

  const Register* FindRegister(std::string_view register_name) const;
  const Register& DwarfRegister(int dwarf) const;
  // perf's `sample_regs_user` with every register.
  uint64_t FullPerfMask() const;
};

std::span<const Architecture* const> Architectures();
// Its place in that list, and in each registry that Bazel writes.
size_t IndexOf(const Architecture& arch);

// These return null for an architecture that has no description.
const Architecture* ArchitectureNamed(std::string_view name);
const Architecture* ArchitectureOfUname(std::string_view machine);
const Architecture* ArchitectureOfElf(int machine, int word_size, std::endian byte_order);

// "i686, x86_64, ...", for messages.
std::string ArchitectureNames();

// Each folder's description.cc defines one of these, and needs no declaration here.
using Description = const Architecture&();

const Architecture& I686();
const Architecture& X86_64();
const Architecture& Armv7();
const Architecture& Aarch64();

}  // namespace truestack
