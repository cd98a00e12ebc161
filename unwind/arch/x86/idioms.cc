// x86 has no link register: a call pushes its return address, and a caller may push arguments.
#include "unwind/arch/idioms.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "unwind/arch/x86/jump_tables.h"
#include "unwind/arch/x86/retpolines.h"

namespace truestack {
namespace {

class X86Idioms final : public Idioms {
 public:
  explicit X86Idioms(const Code& code)
      : Idioms(code, {.pushes_arguments = true,
                      .calls_pc_thunks = true,
                      .decodes_zeros = true,
                      .restores_before_release = false,
                      .may_return_by_stale_word = true,
                      .has_retpolines = true}) {}

  void ExplainIndirectJump(uint64_t address, DecodedInstruction& jump) const override {
    const std::set<uint64_t> cases = x86::CasesOfSwitch(code_, address);
    if (cases.empty()) return;
    jump = {.size = jump.size, .flow = Flow::kJump};
    for (const uint64_t target : cases) jump.targets.push_back({target});
  }

  std::optional<Retpoline> RetpolineAround(uint64_t address) const override {
    return x86::RetpolineAround(code_, address);
  }
  void FuseRetpoline(uint64_t address, DecodedInstruction& instruction) const override {
    x86::FuseRetpoline(code_, address, instruction);
  }
  bool HasRetpolineWithin(uint64_t start, uint64_t end) const override {
    // A long function is asked about at many addresses.
    const auto clear_up_to = without_retpoline_.try_emplace(start, start).first;
    if (end <= clear_up_to->second) return false;
    constexpr uint64_t kOverlap = 8;
    const uint64_t from = clear_up_to->second - std::min(clear_up_to->second - start, kOverlap);
    if (x86::HasRetpolineWithin(code_, from, end)) return true;
    clear_up_to->second = end;
    return false;
  }

  // syscall, and int $0x80.
  bool MayBeSyscall(Bytes code, bool /*thumb*/) const override {
    const uint16_t opcode = ByteReader(code).U16();
    return opcode == 0x050f || opcode == 0x80cd;
  }

  bool SavesLr(const Operation&) const override { return false; }
  bool UsesLostLr(const DecodedInstruction&, const AbstractState&) const override { return false; }

  // A function calls with SP aligned, while a block in mid-function starts with it aligned.
  bool CallsWithFrame(const AbstractState& state) const override {
    constexpr int kAlignment = 16;
    const Value sp = state[arch_.sp];
    return sp.base == Value::kAlignedSp ||
           (sp.IsOffsetFrom(arch_.sp) && (arch_.word_size - sp.offset) % kAlignment == 0);
  }

  bool DispatchesWithFrame(const AbstractState& state) const override { return state.HasFrame(); }

  // SP also rises to drop a call's arguments, so it takes a popped register to tell.
  bool IsAfterEpilogue(const AbstractState& state) const override {
    for (uint64_t left = arch_.callee_saved; left != 0; left &= left - 1) {
      if (WasPopped(std::countr_zero(left), state)) return true;
    }
    return false;
  }

  // The instructions before an address cannot be read backwards with any certainty.
  bool FollowsEpilogue(CodeAddress) const override { return false; }

  // A wrong rule nearly always gives a word that is no return address, and the walk is then made
  // again with checked rules. So only epilogues, where it may give a live one, are checked in
  // advance.
  bool TableMayLagAt(uint64_t address) const override {
    const auto raises_sp = [&](const Operation& operation) {
      return operation.kind == Operation::kAdd && operation.reg == arch_.sp &&
             operation.offset >= 0;
    };
    const std::optional<DecodedInstruction> instruction = code_.Decode({address});
    return instruction && std::ranges::any_of(instruction->operations, raises_sp);
  }

  // True if the instruction there returns, or if the code gets there from the entry, only ever
  // forward, and leaves the stack alone on the way.
  bool IsSurelyFrameless(uint64_t entry, uint64_t address) const override {
    constexpr uint8_t kReturn = 0xc3;
    // Each address pays for the way to it, whereas an analysis serves a whole function.
    constexpr uint64_t kMaxDistance = 256;
    if (ByteReader(code_.BytesAt(address)).U8() == kReturn) return true;
    if (address - entry > kMaxDistance) return false;
    for (uint64_t at = entry; at != address;) {
      const std::optional<DecodedInstruction> instruction = code_.Decode({at});
      if (!instruction || instruction->TouchesStack(arch_.sp)) return false;
      // Whatever a branch leaps over is of no account.
      const uint64_t target = instruction->targets.empty() ? 0 : instruction->targets[0].address;
      if (target > at && target <= address) {
        at = target;
      } else if (instruction->flow == Flow::kNext || instruction->flow == Flow::kBranch) {
        at += instruction->size;
      } else {
        return false;
      }
      if (at > address) return false;
    }
    return true;
  }

 private:
  // From each start, how far the code has none.
  mutable absl::flat_hash_map<uint64_t, uint64_t> without_retpoline_;
};

}  // namespace

std::unique_ptr<Idioms> MakeX86Idioms(const Code& code) {
  return std::make_unique<X86Idioms>(code);
}

}  // namespace truestack
