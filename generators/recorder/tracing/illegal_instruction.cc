#include "generators/recorder/tracing/illegal_instruction.h"

#include <fmt/format.h>

#include <algorithm>

namespace truestack {

void NoteIllegalInstruction(const Machine& machine, uint64_t pc, MappedFiles& files,
                            Channel::Status& status) {
  constexpr size_t kBytesShown = 8;
  std::string code(AsText(machine.Memory(pc, kBytesShown)));
  if (code.empty()) return;
  const std::string shown = fmt::format("{:02x}", fmt::join(AsBytes(code), " "));
  code.resize(kBytesShown);
  const uint32_t first = ByteReader(AsBytes(code), machine.arch().byte_order).U32();
  const auto is_it = [&](CodePattern trap) { return (first & trap.mask) == trap.value; };
  if (std::ranges::any_of(TargetOf(machine.arch()).traps, is_it)) return;

  std::string place = fmt::format("{:#x}, in generated code", pc);
  for (const HostMapping& file : files.In({pc, pc + 1}))
    place = fmt::format("offset {:#x} of {}", pc - file.range.start + file.file_offset, file.path);
  status.NoteObstacle(fmt::format("it lacks the instruction at {} (bytes {})", place, shown));
}

}  // namespace truestack
