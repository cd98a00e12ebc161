// How compilers, linkers and the C library use POWER's instructions.
#include "unwind/arch/idioms.h"

namespace truestack {
namespace {

class Ppc64leIdioms final : public Idioms {
 public:
  // clang puts every directive of a prologue before its first store. Epilogues release the frame
  // first, and then load registers from below SP.
  explicit Ppc64leIdioms(const Code& code)
      : Idioms(code, {.tables_run_ahead = true, .epilogue_reach = 64}) {}

  // GNU ld puts __glink_PLTresolve in .text. It starts by fetching the PC into r11.
  bool JumpsToLoader(uint64_t address) const override {
    constexpr uint64_t kLongestStub = 56;
    constexpr uint64_t kFetchPc = 0x7d6802a6'429f0005;  // bcl 20, 31, .+4; mflr r11
    for (uint64_t back = 4; back <= kLongestStub; back += 4) {
      ByteReader in(code_.BytesAt(address - back));
      if (ByteReader(in).U64() == kFetchPc) return true;
      if (const uint32_t opcode = in.U32() >> 26; opcode == 18 || opcode == 19) break;  // A jump.
    }
    return false;
  }

  // The linker's _restgpr0_N and _restfpr_N load the rest of a function's registers, and return
  // for it. No function starts by loading its return address.
  bool IsSharedEpilogue(uint64_t address) const override {
    constexpr uint32_t kLoadReturnAddress = 0xe8010010;  // ld r0, 16(r1)
    ByteReader in(code_.BytesAt(address));
    uint32_t word = in.U32();
    // ld and lfd, from below SP.
    while ((word & 0xdc1f8000) == 0xc8018000) word = in.U32();
    return word == kLoadReturnAddress;
  }

  // A program and the loader both clear LR, and then jump on. The loader first leaps over a
  // traceback table.
  uint64_t EndOfStartUp(uint64_t entry) const override {
    constexpr int kMaxInstructions = 100;
    constexpr uint64_t kLongestLeap = 64;
    AbstractState state(arch_);
    uint64_t address = entry;
    for (int count = 0; count < kMaxInstructions; ++count) {
      const std::optional<DecodedInstruction> instruction = code_.Decode({address});
      if (!instruction || instruction->flow == Flow::kReturn || instruction->flow == Flow::kTrap)
        break;
      state.Execute(*instruction);
      address += instruction->size;
      if (instruction->flow != Flow::kJump && instruction->flow != Flow::kIndirectJump) continue;
      if (state[arch_.lr] == Value{.base = Value::kZero}) return address;
      if (instruction->targets.empty() || instruction->targets[0].address - address > kLongestLeap)
        break;
      address = instruction->targets[0].address;
    }
    return 0;
  }

  // li r0, clone; scv or sc; a test of the result; bne parent; a call through CTR; sc exit
  CloneRole RoleInClone(uint64_t address) const override {
    constexpr uint64_t kLongestClone = 128;
    address &= ~uint64_t{3};
    for (uint64_t back = 4; back <= kLongestClone; back += 4) {
      const uint32_t word = ByteReader(code_.BytesAt(address - back)).U32();
      if (word == 0x38000078 || word == 0x380001b3) return RoleAfter(address - back, address);
    }
    return CloneRole::kNone;
  }

 private:
  // `start` loads the number of clone or clone3. fork's child returns, and so makes no such call.
  CloneRole RoleAfter(uint64_t start, uint64_t wanted) const {
    constexpr int kMaxInstructions = 32;
    CloneRole role = CloneRole::kNone;
    CloneRole found = CloneRole::kNone;
    bool has_called = false;
    for (int count = 0; count < kMaxInstructions; ++count) {
      const uint64_t address = start + uint64_t{4} * count;
      const std::optional<DecodedInstruction> instruction = code_.Decode({address});
      if (!instruction) break;
      if (address == wanted) found = role;
      const Flow flow = instruction->flow;
      if (role == CloneRole::kChild) {
        if (instruction->is_syscall) return has_called ? found : CloneRole::kNone;
        has_called |= flow == Flow::kCall && instruction->targets.empty();
        if (flow != Flow::kNext && flow != Flow::kCall) break;
      } else if (instruction->is_syscall) {
        // Between scv's way and sc's, the second system call has yet to be made.
        if (address == wanted) found = CloneRole::kNone;
        role = CloneRole::kShared;
      } else if (flow == Flow::kBranch && role == CloneRole::kShared) {
        role = CloneRole::kChild;
      } else if (flow == Flow::kCall || flow == Flow::kReturn) {
        break;
      }
    }
    return CloneRole::kNone;
  }
};

}  // namespace

std::unique_ptr<Idioms> MakePpc64leIdioms(const Code& code) {
  return std::make_unique<Ppc64leIdioms>(code);
}

}  // namespace truestack
