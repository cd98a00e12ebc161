#include "bench/size/masks.h"

#include <fmt/format.h>

#include <algorithm>

#include "generators/kernel_model/capture.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

struct Roles {
  uint64_t pc_and_sp;
  uint64_t lr = 0;
  uint64_t frame_pointers = 0;
  uint64_t all = 0;
  uint64_t added_to_fp = 0;
};

// Any two registers take the same room. No recording has these, so nothing is read from them.
constexpr Roles kUnknown = {Bits({62, 63})};

Roles RolesOf(const Architecture& kernel, const Architecture& task) {
  constexpr int kThumbFramePointer = 7;
  const auto bit = [](const Architecture& arch, int dwarf) {
    return dwarf == kNoRegister ? 0 : Bit(arch.DwarfRegister(dwarf).perf);
  };
  const Register* added = kernel.FindRegister(TargetOf(kernel).register_added_to_fp);
  return {bit(kernel, kernel.pc) | bit(kernel, kernel.sp), bit(kernel, kernel.lr),
          bit(task, task.fp) | (task.has_thumb() ? Bit(kThumbFramePointer) : 0),
          kernel.FullPerfMask(), added == nullptr ? 0 : Bit(added->perf)};
}

bool IsRecorded(const Mask& mask, const perf::Header& header) {
  const auto has_call_graph = [](const perf::Event& event) { return event.has_call_graph(); };
  const bool any = std::ranges::any_of(header.events, has_call_graph);
  return std::ranges::all_of(header.events, [&](const perf::Event& event) {
    return (any && !event.has_call_graph()) ||
           mask.For(event, event.has_dump()) == event.recorded_registers();
  });
}

}  // namespace

uint64_t Mask::For(const perf::Event& event, bool has_dump) const {
  if (!is_as_recorded) return has_dump ? with_dump : alone;
  return event.recorded_registers() | (has_dump && !event.has_dump() ? with_dump : 0);
}

std::string Masks::Spell(uint64_t bits) const {
  if (bits == 0 || bits == all) return bits == 0 ? "none" : "all";
  if (kernel == nullptr) return fmt::format("{:#x}", bits);
  std::vector<std::string> names;
  for (const Register& reg : kernel->registers) {
    if (bits & Bit(reg.perf)) names.push_back(reg.name);
  }
  if (bits & ~kernel->FullPerfMask()) names.emplace_back("vg");  // SVE's is the only other one.
  return fmt::format("{}", fmt::join(names, ","));
}

absl::StatusOr<Masks> ChooseMasks(const perf::Header& header, const Architecture* task,
                                  const std::vector<std::string>& named) {
  const Architecture* kernel = header.arch.empty() ? task : ArchitectureOfUname(header.arch);
  const Roles roles =
      kernel != nullptr ? RolesOf(*kernel, task != nullptr ? *task : *kernel) : kUnknown;
  Masks masks = {.kernel = kernel, .all = roles.all};
  const auto add = [&](std::string_view name, uint64_t bits) {
    masks.list.push_back(
        {std::string(name), bits == 0 ? 0 : bits | roles.added_to_fp, bits | roles.pc_and_sp});
  };
  add("none", 0);
  if (roles.all != 0) {
    // The recorded CPU may have more than every CPU has.
    for (const perf::Event& event : header.events) masks.all |= event.recorded_registers();
    add("lr", roles.lr);
    add("unwind", roles.pc_and_sp | roles.lr | roles.frame_pointers);
    add("all", masks.all);
  }
  for (const std::string& list : named) {
    if (std::ranges::find(masks.list, list, &Mask::name) != masks.list.end()) continue;
    if (kernel == nullptr) {
      return absl::InvalidArgumentError(
          "--user-regs: the registers of the recording's architecture are not known");
    }
    ASSIGN_OR_RETURN(
        const perf::Event alone,
        EventOfCapture({.call_graph = "fp", .user_registers = list}, TargetOf(*kernel)));
    ASSIGN_OR_RETURN(const perf::Event with_dump,
                     EventOfCapture({.user_registers = list}, TargetOf(*kernel)));
    masks.list.push_back({list, alone.user_registers, with_dump.user_registers});
  }
  while (masks.recorded < masks.list.size() && !IsRecorded(masks.list[masks.recorded], header))
    ++masks.recorded;
  if (masks.recorded == masks.list.size())
    masks.list.push_back({"recorded", 0, roles.pc_and_sp, /*is_as_recorded=*/true});
  return masks;
}

}  // namespace truestack
