#include "generators/kernel_model/sampler.h"

namespace truestack {
namespace {

// Serves words that lie close together from one read. Where a read is a system call or a packet,
// one for each word would be most of a sample's cost.
class StackWindow {
 public:
  explicit StackWindow(const Machine& machine) : machine_(machine) {}

  std::optional<uint64_t> ReadWord(uint64_t address) {
    constexpr uint64_t kSize = 2048;
    const Architecture& arch = machine_.arch();
    address &= arch.word_mask();
    if (address - start_ >= bytes_.size() || address - start_ + arch.word_size > bytes_.size()) {
      start_ = address;
      bytes_ = machine_.Memory(address, kSize);
    }
    ByteReader memory(bytes_.subspan(address - start_), arch.byte_order);
    const uint64_t word = memory.Word(arch.word_size);
    return memory.ok() ? std::optional(word) : std::nullopt;
  }

 private:
  const Machine& machine_;
  uint64_t start_ = 0;
  Bytes bytes_;
};

}  // namespace

// A 64-bit kernel keeps a 32-bit task's registers in its own first slots. arm64 also gives LR, SP
// and PC when asked for its own.
Sampler::Sampler(const Target& target, const Target& kernel, const perf::Event& event)
    : target_(target), event_(event), sp_(target.arch->DwarfRegister(target.arch->sp).gdb) {
  for (const Register& slot : kernel.arch->registers) {
    if (!(event.user_registers & Bit(slot.perf))) continue;
    const Register* source = target.arch->FindRegister(slot.name);
    for (const Register& reg : target.arch->registers) {
      if (reg.perf == slot.perf) source = &reg;
    }
    const bool is_pc = source != nullptr && source->dwarf == target.arch->pc;
    if (is_pc) pc_slots_.push_back(sources_.size());
    sources_.push_back(source == nullptr || is_pc ? kNoRegister : source->gdb);
  }
  registers_.resize(sources_.size());
}

perf::Sample Sampler::Take(const Machine& machine, uint64_t pc) {
  const Architecture& arch = *target_.arch;
  perf::Sample sample = {.event = &event_, .ip = pc, .period = event_.period};

  if (!(event_.flags & perf::kFlagExcludeUserCallchain)) WalkFramePointers(machine, pc);
  sample.callchain = perf::Words(chain_);

  machine.ReadRegisters(sources_, registers_.data());
  for (const size_t slot : pc_slots_) registers_[slot] = pc;
  sample.register_abi = arch.word_size == 8 ? perf::kAbi64 : perf::kAbi32;
  sample.registers = perf::Words(registers_);

  const uint64_t sp = machine.ReadRegister(sp_);
  if (event_.user_stack_size != 0) sample.stack = machine.Memory(sp, event_.user_stack_size);
  return sample;
}

// perf_callchain_user(). It stores each return address before it looks at the next frame pointer,
// so a chain usually ends in one entry of garbage.
void Sampler::WalkFramePointers(const Machine& machine, uint64_t pc) {
  const Architecture& arch = *target_.arch;
  chain_ = {perf::kContextUser};
  if (target_.own_walk != nullptr) return target_.own_walk(machine, pc, chain_);
  if (!target_.walk) return;
  const KernelWalk& walk = *target_.walk;
  chain_.push_back(pc);
  uint64_t fp = machine.ReadRegister(arch.DwarfRegister(arch.fp).gdb);
  uint64_t lr = walk.starts_with_lr ? machine.ReadRegister(arch.DwarfRegister(arch.lr).gdb) : 0;
  StackWindow stack(machine);
  while (chain_.size() <= perf::kDefaultMaxStack && (lr != 0 || fp % walk.alignment == 0)) {
    const std::optional<uint64_t> next = stack.ReadWord(fp + walk.next_offset);
    const std::optional<uint64_t> saved = stack.ReadWord(fp + walk.return_offset);
    if (!next || !saved) return;
    const uint64_t return_address = lr != 0 ? std::exchange(lr, 0) : *saved;
    if (walk.stops_at_zero && return_address == 0) return;
    chain_.push_back(return_address & target_.chain_address_mask);
    if (walk.must_rise && *next <= fp) return;
    fp = *next;
  }
}

}  // namespace truestack
