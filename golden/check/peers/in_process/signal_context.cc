#include "golden/check/peers/in_process/signal_context.h"

#include <map>

#include "absl/strings/str_split.h"
#include "golden/check/peers/in_process/protocol.h"

namespace truestack {
namespace {

// One name of perf's for each word, from the C library's <sys/ucontext.h>. A dash is left alone.
constexpr std::pair<std::string_view, const char*> kContextWords[] = {
    {"i686", "- - - - di si bp sp bx dx cx ax - - ip"},
    {"x86_64", "r8 r9 r10 r11 r12 r13 r14 r15 di si bp bx dx ax cx sp ip"},
    {"armv7", "- - - r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 fp ip sp lr pc"},
    {"aarch64",
     "- x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 "
     "x25 x26 x27 x28 x29 lr sp pc"},
    {"riscv64",
     "pc ra sp - - t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 "
     "t6"},
    {"s390x",
     "- pc r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 - - - - - - - - - fp0 fp1 fp2 fp3 "
     "fp4 fp5 fp6 fp7 fp8 fp9 fp10 fp11 fp12 fp13 fp14 fp15"},
    {"ppc64le",
     "- - - - - - - - r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 - r14 r15 r16 r17 r18 r19 r20 r21 "
     "r22 r23 r24 r25 r26 r27 r28 r29 r30 r31 nip - - ctr link"},
};

using ContextWords = std::vector<std::pair<uint64_t, const Register*>>;

const std::map<const Architecture*, ContextWords>& SignalContexts() {
  static const auto& contexts = *[] {
    auto* all = new std::map<const Architecture*, ContextWords>;
    for (const auto& [name, words] : kContextWords) {
      const Architecture* arch = ArchitectureNamed(name);
      uint64_t index = 0;
      for (const absl::string_view word : absl::StrSplit(words, ' ')) {
        if (word != "-") (*all)[arch].emplace_back(index, arch->FindRegister(std::string(word)));
        ++index;
      }
    }
    return all;
  }();
  return contexts;
}

uint64_t RoleOf(const Architecture& arch, const Register& reg) {
  if (arch.name != "i686" && arch.name != "ppc64le") return 0;
  uint64_t column = reg.dwarf;
  for (const auto& [other, dwarf] : arch.other_columns) {
    if (dwarf == reg.dwarf) column = other;
  }
  return column | kHasColumn | (reg.dwarf == arch.sp ? kIsStackPointer : 0) |
         (reg.dwarf == arch.pc ? kIsPc : 0);
}

}  // namespace

bool HasSignalContext(const Architecture& arch) { return SignalContexts().contains(&arch); }

void AppendSignalContext(const Machine& thread, uint64_t pc, bool knows_state,
                         ByteWriter& request) {
  const Architecture& arch = thread.arch();
  const ContextWords& words = SignalContexts().at(&arch);
  request.U64(words.size() + (arch.has_thumb() ? 1 : 0));
  for (const auto& [index, reg] : words) {
    request.U64(index).U64(reg->dwarf == arch.pc ? pc : thread.ReadRegister(reg->gdb));
    request.U64(RoleOf(arch, *reg));
  }
  if (!arch.has_thumb()) return;
  // The CPSR follows the PC. No capture has it, but only Thumb code runs between two words.
  constexpr int kCpsr = 25;
  constexpr uint64_t kUserMode = 0x10;
  constexpr uint64_t kThumbState = 0x20;
  request.U64(words.back().first + 1);
  request.U64(knows_state ? thread.ReadRegister(kCpsr) : kUserMode | (pc & 2 ? kThumbState : 0));
  request.U64(0);
}

}  // namespace truestack
