#include "golden/harness/conformance/description_faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace truestack {
namespace {

class Audit {
 public:
  explicit Audit(const Target& target) : target_(target), arch_(*target.arch) {}

  std::vector<std::string> Run() && {
    file_ = fmt::format("unwind/arch/*/description.cc of {}", arch_.name);
    CheckRegisters();
    CheckCode();
    file_ = fmt::format("generators/kernel_model/targets/*.cc of {}", arch_.name);
    CheckKernel();
    file_ = fmt::format("the description or the target of {}", arch_.name);
    if (faults_.empty()) CheckAgreement();
    return std::move(faults_);
  }

 private:
  void Need(bool holds, std::string_view otherwise) {
    if (!holds) faults_.push_back(fmt::format("{}: {}.", file_, otherwise));
  }

  void CheckRegisters() {
    uint64_t known = 0;
    int last_perf = -1;
    std::set<int> gdb;
    for (const Register& reg : arch_.registers) {
      Need(std::exchange(last_perf, reg.perf) < reg.perf && reg.perf < 64,
           reg.name + " is out of place; list `registers` by perf's numbers, from asm/perf_regs.h");
      Need(reg.gdb == kNoRegister ? reg.dwarf == kNoRegister : gdb.insert(reg.gdb).second,
           reg.name + " needs a GDB number of its own");
      if (reg.dwarf == kNoRegister) continue;
      const bool fits = reg.dwarf >= 0 && reg.dwarf < kMaxRegisters && !(known & Bit(reg.dwarf));
      Need(fits,
           fmt::format("{} needs a DWARF number of its own, below {}", reg.name, kMaxRegisters));
      if (fits) known |= Bit(reg.dwarf);
    }
    const auto is_known = [&](int reg) {
      return reg >= 0 && reg < kMaxRegisters && (known & Bit(reg));
    };
    for (const auto& [field, reg] :
         {std::pair("pc", arch_.pc),
          {"sp", arch_.sp},
          {"fp", arch_.fp},
          {"lr", arch_.has_lr() ? arch_.lr : arch_.pc},
          {"syscall_result", arch_.syscall_result},
          {"exception_register",
           arch_.exception_register == kNoRegister ? arch_.pc : arch_.exception_register}}) {
      Need(is_known(reg), fmt::format("set `{}` to the DWARF number of one of `registers`", field));
    }
    Need(arch_.callee_saved != 0 && (arch_.callee_saved & ~known) == 0,
         "set `callee_saved` to those of `registers` that a call preserves");
  }

  void CheckCode() {
    Need(arch_.code_address_mask != 0, "set `code_address_mask`, to all ones if every bit counts");
    Need(arch_.match_plt_stub != nullptr, "set `match_plt_stub`, or PLT stubs will have no names");
    Need(
        !arch_.signal_trampolines.empty(),
        "add the code that calls sigreturn to `signal_trampolines`, or walks will stop at signals");
    for (const SignalTrampoline& trampoline : arch_.signal_trampolines) {
      Need(
          !trampoline.code.empty() && !trampoline.instructions.empty() &&
              std::ranges::count(trampoline.saved, arch_.pc) == 1 &&
              std::ranges::count(trampoline.saved, arch_.sp) == 1,
          "each of `signal_trampolines` needs its code, its instructions, and the saved PC and SP");
    }
  }

  void CheckKernel() {
    for (const auto& [field, text] : {std::pair("uname", target_.uname),
                                      {"triple", target_.triple},
                                      {"multiarch", target_.multiarch},
                                      {"qemu", target_.qemu},
                                      {"qemu_cpu", target_.qemu_cpu},
                                      {"qemu_register_prefix", target_.qemu_register_prefix}}) {
      Need(!text.empty(), fmt::format("set `{}`", field));
    }
    Need(target_.debian_port.empty() || !target_.loader.empty(),
         "set `loader`, to run that Debian port's perf");
    Need(!target_.walk || target_.walk->alignment > 0,
         "set `walk.alignment`, to 1 if there is no check");
    const auto& arguments = target_.syscall_registers.arguments;
    Need(target_.read_shape == nullptr || arguments.back() != 0,
         "name six registers in `syscall_registers.arguments`");
    using enum Syscall;
    for (const auto& [kind, calls] : {std::pair(kChangeMappings, "shmat and shmdt"),
                                      {kSigaction, "rt_sigaction"},
                                      {kSigprocmask, "rt_sigprocmask"},
                                      {kSigreturn, "rt_sigreturn"},
                                      {kExit, "exit and exit_group"},
                                      {kExec, "execve and execveat"},
                                      {kPrctl, "prctl"},
                                      {kGetrandom, "getrandom"},
                                      {kSysinfo, "sysinfo"},
                                      {kStatx, "statx"}}) {
      Need(std::ranges::count(target_.syscalls, kind, &SyscallNumbers::value_type::first) == 1,
           fmt::format("add {} to `syscalls`", calls));
    }
  }

  // From SP at the handler's entry, as the kernel model counts.
  int OffsetOf(int reg, const SignalTrampoline& trampoline) const {
    const auto words = std::ranges::find(trampoline.saved, reg) - trampoline.saved.begin();
    return trampoline.instructions[0].context +
           static_cast<int>(words + (arch_.has_lr() ? 0 : 1)) * arch_.word_size;
  }

  // Each side is written from the kernel's source, not from the other, and only then compared.
  void CheckAgreement() {
    const auto starts_uname = [&](std::string_view prefix) {
      return target_.uname.starts_with(prefix);
    };
    Need(std::ranges::any_of(arch_.uname_prefixes, starts_uname),
         "`uname` starts with none of `uname_prefixes`");
    const KernelWalk walk = target_.walk.value_or(KernelWalk{});
    Need(!target_.walk || (walk.next_offset == arch_.frame_record.next &&
                           walk.return_offset == arch_.frame_record.return_address),
         "`frame_record` and `walk` have different offsets");
    Need(!arch_.back_chain || target_.own_walk != nullptr, "`back_chain` needs an `own_walk`");
    Need(walk.starts_with_lr == arch_.chain_starts_with_lr,
         "`chain_starts_with_lr` and `walk.starts_with_lr` differ");
    for (const auto& [field, layout] : {std::pair("signal_frame", target_.signal_frame),
                                        {"siginfo_frame", target_.siginfo_frame}}) {
      const SignalFrameLayout frame = layout;
      const auto agrees = [&](const SignalTrampoline& trampoline) {
        return OffsetOf(arch_.pc, trampoline) == frame.pc &&
               OffsetOf(arch_.sp, trampoline) == frame.sp;
      };
      Need(std::ranges::any_of(arch_.signal_trampolines, agrees),
           fmt::format("none of `signal_trampolines` finds the PC and SP where `{}` has them, {} "
                       "and {} bytes above a handler's SP",
                       field, frame.pc, frame.sp));
    }
  }

  const Target& target_;
  const Architecture& arch_;
  std::string file_;
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<std::string> DescriptionFaults(const Target& target) { return Audit(target).Run(); }

}  // namespace truestack
