#include "generators/recorder/tracing/illegal_instruction.h"

#include <fmt/format.h>

namespace truestack {

void NoteIllegalInstruction(const Machine& machine, uint64_t pc, MappedFiles& files,
                            Channel::Status& status) {
  constexpr size_t kBytesShown = 8;
  const Bytes code = machine.Memory(pc, kBytesShown);
  if (code.empty() || MatchesAny(TargetOf(machine.arch()).traps, code, machine.arch().byte_order))
    return;
  const std::string shown = fmt::format("{:02x}", fmt::join(code, " "));

  std::string place = fmt::format("{:#x}, in generated code", pc);
  for (const HostMapping& file : files.In({pc, pc + 1}))
    place = fmt::format("offset {:#x} of {}", pc - file.range.start + file.file_offset, file.path);
  status.NoteObstacle(fmt::format("it lacks the instruction at {} (bytes {})", place, shown));
}

}  // namespace truestack
