// Machine instructions, reduced to what they do to registers, the stack and the flow of control.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "unwind/arch/architecture.h"
#include "unwind/io/byte_reader.h"

namespace truestack {

struct CodeAddress {
  uint64_t address = 0;
  bool thumb = false;

  auto operator<=>(const CodeAddress&) const = default;
};

// Registers go by their DWARF numbers. Loads and stores move one word.
struct Operation {
  enum Kind : uint8_t {
    kAdd,               // reg = base + offset
    kAddRegister,       // reg = base + registers[offset]
    kSubtractRegister,  // reg = base - registers[offset]
    kConstant,          // reg = offset
    kAlign,             // reg = base, rounded down
    kLoad,              // reg = memory[base + offset]
    kStore,             // memory[base + offset] = reg, which may be kNoRegister
    kPushMemory,        // Pushes memory[base + offset].
    kOpenFrame,         // SP += offset + base, if there is one; memory[SP] = reg as it was before
    kShiftLeft,         // reg = base << offset
  };

  Kind kind;
  int reg;
  int base = kNoRegister;
  int64_t offset = 0;

  bool operator==(const Operation&) const = default;
};

enum class Flow : uint8_t {
  kNext,
  kJump,          // To `targets`: one, or all those of a jump table.
  kBranch,        // As `taken` says, or on.
  kCall,          // To `targets`, which is empty if the call is indirect.
  kIndirectJump,  // A tail call, or a jump table that the decoder cannot read.
  kReturn,        // To where the operations have set the PC.
  kTrap,
};

inline constexpr uint8_t kAlways = 14;

// An InlinedVector is moved with its unused room, which GCC takes for a mistake.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
struct DecodedInstruction {
  uint8_t size = 0;
  Flow flow = Flow::kNext;
  Flow taken = Flow::kJump;  // A branch may also be a return, or an indirect jump.
  absl::InlinedVector<CodeAddress, 1> targets;
  absl::InlinedVector<Operation, 2> operations;
  uint64_t clobbered = 0;  // Registers left with values that no operation describes.
  bool is_padding = false;
  bool is_syscall = false;
  // It calls a routine that only saves registers for its caller, as `operations` describe.
  bool calls_saver = false;
  // Or to any other routine that follows no calling convention, and all of which `operations`
  // describe. A path goes on through such a call as if the routine's code stood here.
  bool is_inlined = false;
  // The call leaves its return address in Architecture::alternate_lr.
  bool links_in_alternate = false;

  // Only on 32-bit Arm. Conditions that differ in bit 0 are opposites.
  uint8_t condition = kAlways;
  uint8_t if_then = 0;              // The ITSTATE that an IT instruction sets.
  std::optional<uint64_t> literal;  // A word of data that it reads from among the code.

  // A jump table has no length, but a comparison just before it bounds its index.
  int table_index = kNoRegister;
  int compared = kNoRegister;
  uint32_t compared_with = 0;

  bool operator==(const DecodedInstruction&) const = default;

  void Add(Operation::Kind kind, int reg, int base, int64_t offset) {
    operations.push_back({kind, reg, base, offset});
  }
  bool Sets(int reg) const {
    return (clobbered & Bit(reg)) != 0 ||
           std::any_of(operations.begin(), operations.end(), [&](const Operation& operation) {
             return operation.reg == reg && operation.kind != Operation::kStore;
           });
  }
  // Whether it does more with SP than load through it.
  bool TouchesStack(int sp) const {
    return flow == Flow::kCall || Sets(sp) ||
           std::any_of(operations.begin(), operations.end(), [&](const Operation& operation) {
             return operation.kind == Operation::kPushMemory ||
                    (operation.base == sp && operation.kind != Operation::kLoad);
           });
  }
};
#pragma GCC diagnostic pop

// An instruction on a path through the code.
struct Position {
  CodeAddress at;
  // Where instructions can be conditional: what is left of an IT block, and a condition that the
  // path so far shows to hold.
  uint8_t if_then = 0;
  uint8_t holds = kAlways;

  auto operator<=>(const Position&) const = default;

  uint8_t ConditionOf(const DecodedInstruction& instruction) const {
    return if_then != 0 ? if_then >> 4 : instruction.condition;
  }
  // ITAdvance() in the Arm Architecture Reference Manual.
  uint8_t NextIfThen() const {
    return (if_then & 7) == 0 ? 0 : (if_then & 0xe0) | (if_then << 1 & 0x1f);
  }
};

class Decoder {
 public:
  virtual ~Decoder() = default;

  // `code` starts at `at` and runs to the end of its segment.
  virtual std::optional<DecodedInstruction> Decode(CodeAddress at, Bytes code) = 0;
  virtual std::string Disassemble(CodeAddress at, Bytes code) = 0;
  // The lengths that a call can have, most common first.
  virtual std::span<const int> call_sizes() const = 0;
};

// Each folder's decoder.cc defines one of these.
using DecoderMaker = std::unique_ptr<Decoder>(const Architecture& arch);

std::unique_ptr<Decoder> MakeDecoder(const Architecture& arch);

}  // namespace truestack
