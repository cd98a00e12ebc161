// How an architecture's compilers and ABI use its instructions. The analysis of code is shared, and
// asks these questions wherever architectures differ.
//
// The defaults suit a machine with a link register, one instruction set, and no data among its
// code. Any other has an idioms.cc in its folder.
#pragma once

#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "unwind/arch/abstract_state.h"

namespace truestack {

// How far before an address its function may start.
inline constexpr uint64_t kMaxPrologueDistance = 1 << 17;

// The instructions of one file.
class Code {
 public:
  virtual ~Code() = default;

  virtual const Architecture& arch() const = 0;
  // Up to the end of the segment.
  virtual Bytes BytesAt(uint64_t address) const = 0;
  virtual std::optional<DecodedInstruction> Decode(CodeAddress at) const = 0;
  virtual bool IsInPlt(uint64_t address) const = 0;
  // The start of .text if the address is in it, or else 0.
  virtual uint64_t StartOfText(uint64_t address) const = 0;
  // Empty if the file has no such section.
  virtual Bytes SectionNamed(std::string_view name) const = 0;
  virtual uint64_t StartOfSection(std::string_view name) const = 0;  // 0 likewise.
};

struct Habits {
  // An address alone does not tell how to decode it.
  bool has_two_instruction_sets = false;
  // Bytes that no path reaches may not be code, so functions are found by their prologues.
  bool has_data_among_code = false;
  // SP moves within a function's body, and a callee may pop what its caller pushed.
  bool pushes_arguments = false;
  // Code learns its own address by calling a function of an instruction or two.
  bool calls_pc_thunks = false;
  // The zeros with which linkers fill the space between sections decode as instructions.
  bool decodes_zeros = false;
  // Epilogues load saved registers before they move SP, and tables mention the loads late.
  bool restores_before_release = true;
  // A frame that a table leaves out goes unnoticed if an old return address happens to be at SP.
  bool may_return_by_stale_word = false;
  // Switches have instructions of their own, so an indirect jump with no frame leaves the function.
  bool frameless_jump_is_tail_call = false;
  // The C library's clone has no table, and calls a thread's function just before it exits.
  bool clone_lacks_table = false;
  // A compiler's tables may describe a whole prologue before it has run.
  bool tables_run_ahead = false;
  // How many bytes may lie between the release of a frame and the tail call that follows.
  uint64_t epilogue_reach = 16;
  // The file gives some encodings another meaning than the decoder does.
  bool reinterprets = false;
  bool has_retpolines = false;
  // Just before a private call, one instruction copies or pushes LR. The next one brings it back.
  bool parks_lr = false;
  // Scratch registers in which a function may keep its caller's SP.
  uint64_t sp_keepers = 0;
  // The one that a linker's veneers jump through, if no compiler dispatches through it.
  int veneer_register = kNoRegister;
  // A function that saves all of these starts a throw, which then unwinds them in place.
  uint64_t lent_registers = 0;
};

// The ways to decode an address.
using Readings = absl::InlinedVector<CodeAddress, 2>;

// A conditional epilogue that the PC is in the middle of. Without the flags, it may be half done or
// not done at all.
struct ConditionalEpilogue {
  Position start;
  uint8_t condition;

  // A test of a register for equality that comes just before. The register still has that value.
  struct Test {
    int reg;
    uint32_t compared_with;
    bool runs_if_equal;
  };
  std::optional<Test> test;
};

// Which threads run an instruction of the C library's clone.
enum class CloneRole : uint8_t {
  kNone,    // The parent alone, or the analysis can tell by itself.
  kShared,  // Both, and the system call's result tells which.
  kChild,
};

// An indirect jump or a return that is made with a call, so that speculation runs into a trap.
//
//            jmp outer           only where an indirect call has a copy of its own
//   start:   call landing
//   trap:    pause; lfence; jmp trap
//   landing: mov %reg, (%sp)     or, to return: lea WORD(%sp), %sp
//   last:    ret
//   outer:   call start
struct Retpoline {
  uint64_t start;
  uint64_t landing;
  uint64_t last;
  int target;  // The register that it jumps through. kNoRegister if it returns.
  // The jump and the call around it, or 0.
  uint64_t leap = 0;
  uint64_t outer = 0;
  // Functions that pop their arguments return through this register.
  bool may_return = false;
};

class Idioms {
 public:
  explicit Idioms(const Code& code, Habits habits = {})
      : code_(code), arch_(code.arch()), habits_(habits) {}
  virtual ~Idioms() = default;

  const Architecture& arch() const { return arch_; }
  const Habits& habits() const { return habits_; }

  // Reading the bytes.

  // With Habits::reinterprets: whether these bytes are such an encoding, and what it means.
  virtual bool IsReinterpreted(Bytes /*code*/) const { return false; }
  virtual std::optional<DecodedInstruction> Reinterpret(Bytes /*code*/) const {
    return std::nullopt;
  }
  // For an address that is known to have run, going by the bytes around it. There is at least one.
  virtual Readings ReadingsAt(uint64_t address) const { return {CodeAddress{address}}; }
  // False if it is in the middle of an instruction.
  virtual bool StartsInstruction(CodeAddress at) const;
  // A sample may fall where the instructions ahead are conditional.
  virtual Position PositionOfSample(CodeAddress at) const { return {at}; }
  virtual std::optional<ConditionalEpilogue> FindConditionalEpilogue(CodeAddress) const {
    return std::nullopt;
  }

  // Calls that are not what they seem.

  // Whether the callee is a piece of its caller, as an outliner makes, and follows no convention.
  virtual bool IsPrivateCall(uint64_t /*address*/, const DecodedInstruction& call) const {
    return call.links_in_alternate;
  }
  // Says what the instructions before an indirect jump make of it: a call, or a switch whose cases
  // are known.
  virtual void ExplainIndirectJump(uint64_t /*address*/, DecodedInstruction& /*jump*/) const {}
  // The one that has an instruction here, from `start` to `outer`.
  virtual std::optional<Retpoline> RetpolineAround(uint64_t /*address*/) const {
    return std::nullopt;
  }
  // Makes one instruction of a retpoline that starts here, or that this one jumps to.
  virtual void FuseRetpoline(uint64_t /*address*/, DecodedInstruction& /*instruction*/) const {}
  virtual bool HasRetpolineWithin(uint64_t /*start*/, uint64_t /*end*/) const { return false; }

  // Prologues.

  // With data among the code: what look like prologues near or before `at`, nearest first, while
  // `visit` returns true.
  virtual void ForEachPrologue(CodeAddress /*at*/,
                               absl::FunctionRef<bool(CodeAddress)> /*visit*/) const {}
  // Whether the operation stores LR as a prologue does.
  virtual bool SavesLr(const Operation& operation) const;
  // Whether only a prologue could have led to this state at a call, or at a computed jump.
  virtual bool CallsWithFrame(const AbstractState& state) const { return HasSavedLr(state); }
  virtual bool DispatchesWithFrame(const AbstractState& state) const { return HasSavedLr(state); }
  // No function saves LR, or returns through it, once a call has overwritten it. So a path from an
  // entry that does has run on past a call that never returns.
  virtual bool UsesLostLr(const DecodedInstruction& instruction, const AbstractState& state) const;

  // Epilogues.

  // Whether a path that began in mid-function has released a frame.
  virtual bool IsAfterEpilogue(const AbstractState& state) const;
  // Whether an instruction that releases a frame runs straight on to `at`.
  virtual bool FollowsEpilogue(CodeAddress at) const;
  // Whether these values, at a return, came from a frame that holds the caller's SP itself.
  virtual bool LoadsCallersSp(Value /*return_address*/, Value /*sp*/, Value /*fp*/) const {
    return false;
  }

  // Whether this indirect jump ends the stub for lazy binding, where that is in no PLT section.
  virtual bool JumpsToLoader(uint64_t /*address*/) const { return false; }
  // Whether a function's symbol here only names an epilogue that many functions jump to.
  virtual bool IsSharedEpilogue(uint64_t /*address*/) const { return false; }

  // Where stacks begin.

  // The end of start-up code that does not go straight on to a last call. 0 for any other.
  virtual uint64_t EndOfStartUp(uint64_t /*entry*/) const { return 0; }
  // A quick test, for where decoding is slow.
  virtual bool MayBeSyscall(Bytes /*code*/, bool /*thumb*/) const { return true; }
  virtual CloneRole RoleInClone(uint64_t /*address*/) const { return CloneRole::kNone; }

  // Tables.

  // Whether a table's rule for this sampled PC is worth checking against the code. LR looks right
  // even when SP is not, so by default every one is.
  virtual bool TableMayLagAt(uint64_t /*address*/) const { return true; }
  // A quick proof that the function at `entry` has no frame at `address`. False proves nothing.
  virtual bool IsSurelyFrameless(uint64_t /*entry*/, uint64_t /*address*/) const { return false; }

 protected:
  // Whether the register was loaded from a slot that SP has since passed.
  bool WasPopped(int reg, const AbstractState& state) const;
  bool HasSavedLr(const AbstractState& state) const;
  // Whether the code runs straight on from here to release a frame that it has not made.
  bool ReleasesCallersFrame(uint64_t address) const;

  const Code& code_;
  const Architecture& arch_;

 private:
  const Habits habits_;
};

// A folder's idioms.cc defines one of these.
using IdiomsMaker = std::unique_ptr<Idioms>(const Code& code);

std::unique_ptr<Idioms> MakeIdioms(const Code& code);

}  // namespace truestack
