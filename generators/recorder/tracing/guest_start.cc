#include "generators/recorder/tracing/guest_start.h"

#include <elf.h>

#include <utility>

#include "unwind/io/byte_writer.h"

namespace truestack {

// From SP up: argc, the arguments, a null, the environment, a null, and pairs of type and value.
GuestStart TakeGuestStart(Cpu& cpu) {
  const Architecture& arch = cpu.arch();
  uint64_t address = cpu.ReadRegister(arch.DwarfRegister(arch.sp).gdb) + arch.word_size;
  const auto next = [&] {
    return cpu.ReadWord(std::exchange(address, address + arch.word_size)).value_or(0);
  };
  for (int nulls = 0; nulls < 2;) nulls += next() == 0 ? 1 : 0;

  GuestStart start;
  for (uint64_t type = next(); type != AT_NULL; type = next()) {
    if (type == AT_SYSINFO || type == AT_SYSINFO_EHDR) {
      cpu.WriteMemory(address - arch.word_size,
                      ByteWriter(arch.byte_order).Word(arch.word_size, AT_IGNORE).bytes());
    }
    const uint64_t value = next();
    if (type == AT_ENTRY) start.entry = value & arch.code_address_mask;
    // The program's name is the last thing on the stack.
    if (type == AT_EXECFN) {
      const uint64_t name_end = value + AsText(cpu.Memory(value, kGuestPageSize)).find('\0');
      start.stack_end = (name_end | (kGuestPageSize - 1)) + 1;
    }
  }
  return start;
}

}  // namespace truestack
