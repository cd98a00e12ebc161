// Linux and QEMU on 32-bit and 64-bit x86.
#include <algorithm>

#include "generators/kernel_model/target.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

// The bytes that follow a ModRM byte. `in` is at them.
int OperandSize(uint8_t modrm, ByteReader in, bool has_16_bit_address) {
  const int mod = modrm >> 6;
  const int rm = modrm & 7;
  if (mod == 3) return 0;
  if (has_16_bit_address) return mod == 0 && rm == 6 ? 2 : mod;
  const bool has_sib = rm == 4;
  const int base = has_sib ? in.U8() & 7 : rm;
  return (has_sib ? 1 : 0) + (mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

// Only the instructions that can move control are decoded.
InstructionShape ReadX86Shape(ByteReader code, uint64_t pc, const Machine& machine) {
  using enum InstructionShape::Kind;
  constexpr uint64_t kVsyscallPage = 0xffffffffff600000;
  if (pc >= kVsyscallPage) return {1, kEmulatedCall};

  constexpr std::string_view kPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
  const bool is_64_bit = machine.arch().word_size == 8;
  int offset_size = 4;
  bool has_16_bit_address = false;
  uint8_t opcode = code.U8();
  for (; kPrefixes.find(static_cast<char>(opcode)) != std::string_view::npos ||
         (is_64_bit && opcode >> 4 == 4);
       opcode = code.U8()) {
    // The calls of the TLS sequences are padded with 66, which REX.W then overrides.
    if (opcode == 0x66) offset_size = 2;
    if (opcode >> 3 == 9) offset_size = 4;
    if (opcode == 0x67) has_16_bit_address = !is_64_bit;
  }

  const auto shape = [&](int more, InstructionShape::Kind kind = kPlain) {
    return InstructionShape{static_cast<int>(code.position()) + more, kind};
  };
  if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3) || opcode == 0xeb) return shape(1);
  switch (opcode) {
    case 0x0f: {
      const uint8_t second = code.U8();
      if (second >> 4 == 8) return shape(offset_size);
      return shape(0, second == 0x05 ? kSyscall : kUnsized);
    }
    case 0x9a:  // Far call.
    case 0xea:  // Far jump.
      return shape(offset_size + 2);
    case 0xc2:  // Returns, which pop arguments or not.
    case 0xca:
      return shape(2);
    case 0xc3:
    case 0xcb:
    case 0xcf:
      return shape(0);
    case 0xcc:
    case 0xf1:
      return shape(0, kTrap);
    case 0xcd: {
      const uint8_t vector = code.U8();
      return shape(0, vector == 0x80 ? kSyscall : vector == 3 ? kTrap : kPlain);
    }
    case 0xe8:  // Call.
    case 0xe9:  // Jump.
      return shape(offset_size);
    case 0xff: {  // Among others, the indirect calls and jumps.
      const uint8_t modrm = code.U8();
      return shape(OperandSize(modrm, code, has_16_bit_address));
    }
    default:
      return shape(0, kUnsized);
  }
}

// `kDx` is GDB's number for that register.
template <int kDx>
std::vector<int> RdtscRegisters(ByteReader code) {
  return code.U16() == 0x310f ? std::vector{0, kDx} : std::vector<int>();
}

// ud2, ud1 and ud0.
std::vector<CodePattern> Traps() { return {{0xffff, 0x0b0f}, {0xffff, 0xb90f}, {0xffff, 0xff0f}}; }

// A signal's frame as QEMU 7.2 lays it out. The floating-point state follows it.
struct QemuFrame {
  int word_size;
  uint64_t size;
  uint64_t context;                // Where its sigcontext is.
  std::vector<uint64_t> pointers;  // Where it points to its own parts.
};

// A register that may point into such a frame: GDB's number, and its place in a sigcontext.
struct FrameRegister {
  int gdb_number;
  uint64_t place;
};

// An ordinary frame can hold such a pointer to its own locals, so the code segment must be there
// too.
bool IsFrameAt(const Cpu& cpu, uint64_t sp, const QemuFrame& frame) {
  const bool is_64_bit = frame.word_size == 8;
  const auto saved = [&](uint64_t place) {
    return cpu.ReadWord(sp + frame.context + place).value_or(0);
  };
  // That word also has GS and FS, which QEMU writes as 0, and SS.
  constexpr uint64_t kAllButSs = (uint64_t{1} << 48) - 1;
  return frame.word_size == cpu.arch().word_size && sp % 16 == 0 &&
         saved(is_64_bit ? 184 : 76) == sp + frame.size &&
         (is_64_bit ? (saved(144) & kAllButSs) == 0x33 : saved(60) == 0x23 && saved(72) == 0x2b);
}

// A function starts with SP one word short of a multiple of 16, and QEMU 7.2 starts a handler on
// the multiple. Its first aligned vector store would fault. So the frame is moved down a word. The
// floating-point state stays, since sigreturn finds it by a pointer.
//
// If another signal came before a handler's first instruction, its frame is moved too. Its
// registers are then those that the later frame has saved.
void AlignSignalFrames(Cpu& cpu) {
  const int word = cpu.arch().word_size;
  const QemuFrame layouts[] = {{8, 448, 48}, {4, 736, 8}, {4, 272, 164, {8, 12}}};
  const auto registers = word == 8 ? std::array<FrameRegister, 3>{{{7, 120}, {4, 72}, {3, 96}}}
                                   : std::array<FrameRegister, 3>{{{4, 28}, {2, 36}, {1, 40}}};
  const auto store = [&](uint64_t address, uint64_t value) {
    cpu.WriteMemory(address, ByteWriter().Word(word, value).bytes());
  };
  for (uint64_t context = 0;;) {
    const auto read = [&](FrameRegister reg) {
      return context == 0 ? cpu.ReadRegister(reg.gdb_number)
                          : cpu.ReadWord(context + reg.place).value_or(0);
    };
    const uint64_t sp = read(registers.front());
    const QemuFrame* frame = std::ranges::find_if(
        layouts, [&](const QemuFrame& one) { return IsFrameAt(cpu, sp, one); });
    if (frame == std::end(layouts)) return;
    for (const FrameRegister reg : registers) {
      const uint64_t value = read(reg);
      if (value - sp >= frame->size) continue;
      context == 0 ? cpu.WriteRegister(reg.gdb_number, value - word)
                   : store(context + reg.place, value - word);
    }
    if (read(registers.front()) == sp) return;  // This QEMU lets no register be written.
    for (const uint64_t place : frame->pointers)
      store(sp + place, cpu.ReadWord(sp + place).value_or(0) - word);
    cpu.WriteMemory(sp - word, AsBytes(std::string(AsText(cpu.Memory(sp, frame->size)))));
    context = sp - word + frame->context;
  }
}

// A call to an instruction that pops its return address, or adds to it, fetches the PC. A retpoline
// calls over an endless loop of `pause` and `lfence`, which only speculation ever returns to.
bool OnlyPushesPc(Bytes next, uint64_t skipped) {
  constexpr uint64_t kLongestTrap = 32;
  std::string_view code = AsText(next);
  if (skipped == 0) {
    return code.find_first_of("\x58\x59\x5a\x5b\x5d\x5e\x5f") == 0 ||
           code.starts_with("\x81\x04\x24") || code.starts_with("\x83\x04\x24");
  }
  for (const std::string_view filler : {"\xf3\x90", "\x0f\xae\xe8"}) {
    if (code.starts_with(filler)) code.remove_prefix(filler.size());
  }
  const auto loop = static_cast<int>(next.size() - code.size());
  return skipped <= kLongestTrap && loop > 0 &&
         (code.starts_with(std::string{'\xeb', static_cast<char>(-loop - 2)}) ||
          code.starts_with(std::string{'\xe9', static_cast<char>(-loop - 5)}));
}

}  // namespace

Target I686Target() {
  using enum Syscall;
  return {
      .uname = "i686",
      .triple = "i686-linux-gnu",
      .multiarch = "i386-linux-gnu",
      .debian_port = "i386",
      .loader = "ld-linux.so.2",
      .qemu = "qemu-i386",
      .qemu_cpu = "max",
      .qemu_register_prefix = "x86",
      // The flags, and the selectors cs, ss, ds, es, fs and gs.
      .narrow_homes = {{9, 36}, {10, 84}, {11, 100}, {12, 116}, {13, 68}, {14, 132}, {15, 148}},
      .wider_kernel = &X86_64(),
      .walk = KernelWalk{.next_offset = 0, .return_offset = 4, .alignment = 1, .must_rise = false},
      .signal_number_register = kNoRegister,
      .signal_frame = {.pc = 64, .sp = 36},
      .siginfo_frame = {.pc = 220, .sp = 192},
      .mend_signal_frame = AlignSignalFrames,
      .thread_pointer = 17,  // The base of gs. QEMU's threads share one table of segments.
      .only_pushes_pc = OnlyPushesPc,
      .timestamp_registers = RdtscRegisters<2>,
      .traps = Traps(),
      .syscalls =
          {{kMmap2, {192}},         {kOldMmap, {90}},       {kMunmap, {91}},
           {kMprotect, {125}},      {kMremap, {163}},       {kChangeMappings, {117, 397, 398}},
           {kSigaction, {174}},     {kOldSigaction, {67}},  {kSigprocmask, {126, 175}},
           {kSigreturn, {173}},     {kOldSigreturn, {119}}, {kExit, {1, 252}},
           {kExec, {11}},           {kExecAt, {358}},       {kPrctl, {172}},
           {kGetrandom, {355}},     {kSysinfo, {116}},      {kStatx, {383}},
           {kClone, {120}},         {kFork, {2}},           {kVfork, {190}},
           {kKill, {37, 178, 238}}, {kTgkill, {270, 335}}},
      .syscall_registers = {.number = 0, .arguments = {3, 1, 2, 6, 7, 5}, .result = 0},
      .read_shape = ReadX86Shape,
  };
}

Target X86_64Target() {
  using enum Syscall;
  constexpr SignalFrameLayout kFrame = {.pc = 176, .sp = 168, .first_argument = 112};
  return {
      .uname = "x86_64",
      .triple = "x86_64-linux-gnu",
      .multiarch = "x86_64-linux-gnu",
      .debian_port = "amd64",
      .loader = "ld-linux-x86-64.so.2",
      .qemu = "qemu-x86_64",
      .qemu_cpu = "max",
      .qemu_register_prefix = "x86",
      .narrow_homes = {{17, 136}, {18, 208}, {19, 232}},  // The flags, cs and ss.
      .walk = KernelWalk{.next_offset = 0, .return_offset = 8, .alignment = 1, .must_rise = false},
      .signal_number_register = 5,
      .signal_frame = kFrame,
      .siginfo_frame = kFrame,
      .mend_signal_frame = AlignSignalFrames,
      .only_pushes_pc = OnlyPushesPc,
      .timestamp_registers = RdtscRegisters<3>,
      .traps = Traps(),
      .syscalls = {{kMmap, {9}},
                   {kMunmap, {11}},
                   {kMprotect, {10}},
                   {kMremap, {25}},
                   {kChangeMappings, {30, 67}},
                   {kSigaction, {13}},
                   {kSigprocmask, {14}},
                   {kSigreturn, {15}},
                   {kExit, {60, 231}},
                   {kExec, {59}},
                   {kExecAt, {322}},
                   {kPrctl, {157}},
                   {kGetrandom, {318}},
                   {kSysinfo, {99}},
                   {kFstat, {5}},
                   {kFstatat, {262}},
                   {kStatx, {332}},
                   {kClone, {56}},
                   {kFork, {57}},
                   {kVfork, {58}},
                   {kKill, {62, 129, 200}},
                   {kTgkill, {234, 297}}},
      .syscall_registers = {.number = 0, .arguments = {5, 4, 3, 10, 8, 9}, .result = 0},
      .read_shape = ReadX86Shape,
  };
}

}  // namespace truestack
