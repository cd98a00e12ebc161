// Linux and QEMU on little-endian 64-bit POWER.
#include "generators/kernel_model/target.h"
#include "unwind/perf_data/records.h"

namespace truestack {
namespace {
namespace power {

// GDB's numbers.
constexpr int kR1 = 1;
constexpr int kCr = 66;
constexpr int kLr = 67;
constexpr int kXer = 69;

// Bits of CR's first field.
constexpr uint64_t kEqual = Bit(29);
constexpr uint64_t kSummaryOverflow = Bit(28);

// A handler runs on a dummy frame of 128 bytes. The ucontext above it has its sigcontext at 168,
// and that has a pointer to the registers at 56, and the registers at 64.
constexpr int kRegistersPointer = 352;
constexpr SignalFrameLayout kFrame = {.pc = 616, .sp = 368, .lr = 648, .first_argument = 384};
constexpr uint64_t kSignalFrameSize = 2296;

bool HasSigcontext(const Machine& machine, uint64_t frame) {
  return machine.ReadWord(frame + kRegistersPointer) == frame + kRegistersPointer + 8;
}

// QEMU 7.2's dummy frame is 16 bytes larger than Linux's.
int SignalFrameShift(const Machine& machine, uint64_t sp) {
  return HasSigcontext(machine, sp + 16) ? 16 : 0;
}

bool IsTrampoline(const Machine& machine, uint64_t address) {
  return machine.ReadWord(address) == 0x44000002'380000ac;  // li r0, rt_sigreturn; sc
}

// perf_callchain_user_64(). A frame starts with a pointer to its caller's, and has room at 16 for
// the return address of its callee. LR stands in for that of the first frame, whatever it holds.
// At a signal frame the walk starts over, and does not store the trampoline's address.
void WalkBackChain(const Machine& machine, uint64_t pc, std::vector<uint64_t>& chain) {
  constexpr size_t kMaxMarkers = 8;
  uint64_t sp = machine.ReadRegister(kR1);
  uint64_t lr = machine.ReadRegister(kLr);
  size_t markers = 1;
  chain.push_back(pc);
  for (int level = 0; chain.size() - markers < perf::kDefaultMaxStack && sp % 8 == 0;) {
    const std::optional<uint64_t> next = machine.ReadWord(sp);
    const std::optional<uint64_t> address = level == 0 ? pc : machine.ReadWord(sp + 16);
    if (!next || !address) return;
    // Linux checks two other pointers in the frame, which QEMU does not fill in.
    const bool is_signal_frame =
        *next - sp >= kSignalFrameSize &&
        (IsTrampoline(machine, *address) || (level <= 1 && IsTrampoline(machine, lr))) &&
        HasSigcontext(machine, sp + SignalFrameShift(machine, sp));
    if (!is_signal_frame) {
      chain.push_back(level++ == 0 ? lr : *address);
      sp = *next;
      continue;
    }
    if (markers++ == kMaxMarkers) return;
    sp += SignalFrameShift(machine, sp);
    pc = machine.ReadWord(sp + kFrame.pc).value_or(0);
    lr = machine.ReadWord(sp + kFrame.lr).value_or(0);
    sp = machine.ReadWord(sp + kFrame.sp).value_or(0);
    level = 0;
    chain.insert(chain.end(), {perf::kContextUser, pc});
  }
}

// bcl 20, 31, which the ISA sets aside for this.
bool FetchesPc(ByteReader code) { return (code.U32() & 0xffff0003) == 0x429f0001; }

std::vector<int> TimestampRegisters(ByteReader code) {
  const uint32_t word = code.U32();
  if ((word & 0xfc1fffff) != 0x7c0c42a6) return {};  // mftb
  return {static_cast<int>(word >> 21 & 31)};
}

// The bytes that an l?arx, or else an st?cx., moves. 0 for any other instruction.
int ExclusiveSize(uint32_t word, bool store) {
  constexpr std::array<uint32_t, 4> kLoads = {52, 116, 20, 84};
  constexpr std::array<uint32_t, 4> kStores = {694, 726, 150, 214};
  for (int scale = 0; scale < 4 && word >> 26 == 31; ++scale) {
    if ((word >> 1 & 1023) == (store ? kStores : kLoads)[scale]) return 1 << scale;
  }
  return 0;
}

ExclusiveAccess ReadExclusive(ByteReader code, const Machine& machine) {
  const uint32_t word = code.U32();
  const auto value_of = [&](int shift) {
    return machine.ReadRegister(static_cast<int>(word >> shift & 31));
  };
  const uint64_t other_fields = machine.ReadRegister(kCr) & (kSummaryOverflow - 1);
  const bool has_overflowed = (machine.ReadRegister(kXer) & Bit(31)) != 0;
  return {.address = ((word >> 16 & 31) == 0 ? 0 : value_of(16)) + value_of(11),
          .element_size = ExclusiveSize(word, false) + ExclusiveSize(word, true),
          .elements = {value_of(21)},
          .status_register = kCr,
          .success = other_fields | kEqual | (has_overflowed ? kSummaryOverflow : 0)};
}

InstructionShape ReadShape(ByteReader code, uint64_t /*pc*/, const Machine& /*machine*/) {
  using enum InstructionShape::Kind;
  const uint32_t word = code.U32();
  if (word >> 26 == 1) return {8};  // A prefix.
  if (word >> 26 == 17) return {4, kSyscall};
  if (word == 0x7fe00008) return {4, kTrap};
  if (ExclusiveSize(word, /*store=*/false) != 0) return {4, kLoadExclusive};
  return {4, ExclusiveSize(word, /*store=*/true) != 0 ? kStoreExclusive : kPlain};
}

// One file of 64 holds both kinds of register, and each field of CR has a word.
std::vector<VectorHome> Vectors() {
  constexpr int kFile = 41680;
  std::vector<VectorHome> homes;
  for (int n = 14; n < 32; ++n) homes.push_back({{"f" + std::to_string(n)}, 0, kFile + 16 * n + 8});
  for (int n = 20; n < 32; ++n)
    homes.push_back({{"vr" + std::to_string(n)}, 0, kFile + 16 * (32 + n)});
  for (int n = 2; n < 5; ++n) homes.push_back({{"cr"}, 28 - 4 * n, 528 + 4 * n});
  return homes;
}

}  // namespace power
}  // namespace

Target Ppc64leTarget() {
  using enum Syscall;
  return {
      .uname = "ppc64le",
      .triple = "powerpc64le-linux-gnu",
      .multiarch = "powerpc64le-linux-gnu",
      .debian_port = "ppc64el",
      .loader = "ld64.so.2",
      .qemu = "qemu-ppc64le",
      .qemu_cpu = "power9",
      .qemu_register_prefix = "ppc",
      .gdb_gap = {.first = 32, .count = 32},
      .vector_homes = power::Vectors(),
      .own_walk = power::WalkBackChain,
      .signal_number_register = 3,
      .signal_frame = power::kFrame,
      .siginfo_frame = power::kFrame,
      .signal_frame_shift = power::SignalFrameShift,
      .fetches_pc = power::FetchesPc,
      .timestamp_registers = power::TimestampRegisters,
      .returns = {{0xfc00'07ff, 0x4c00'0020}},  // bclr
      .traps = {{0xffff'ffff, 0}},
      .syscalls = {{kMmap, {90}},
                   {kMunmap, {91}},
                   {kMprotect, {125}},
                   {kMremap, {163}},
                   {kChangeMappings, {117, 397, 398}},
                   {kSigaction, {173}},
                   {kSigprocmask, {126, 174}},
                   {kSigreturn, {172}},
                   {kExit, {1, 234}},
                   {kExec, {11}},
                   {kExecAt, {362}},
                   {kPrctl, {171}},
                   {kGetrandom, {359}},
                   {kSysinfo, {116}},
                   {kFstat, {108}},
                   {kFstatat, {291}},
                   {kStatx, {383}},
                   {kClone, {120}},
                   {kFork, {2}},
                   {kVfork, {189}},
                   {kKill, {37, 177, 208}},
                   {kTgkill, {250, 322}}},
      .syscall_registers = {.number = 0,
                            .arguments = {3, 4, 5, 6, 7, 8},
                            .result = 3,
                            .error = power::kCr,
                            .error_bit = power::kSummaryOverflow},
      .read_shape = power::ReadShape,
      .read_exclusive = power::ReadExclusive,
      .witnesses = {.gdb_stops_at_signals = true},
  };
}

}  // namespace truestack
