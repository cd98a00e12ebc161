#include "bench/size/recapture.h"

#include <fmt/format.h>

#include <algorithm>

#include "generators/kernel_model/capture.h"
#include "unwind/engine/walk/finished_chain.h"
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

// The kernel samples the user registers of any task but its own threads.
bool HasUserState(const perf::Sample& sample, const Task& task) {
  if (sample.event->sample_fields & perf::kSampleRegsUser)
    return sample.register_abi != perf::kAbiNone;
  return sample.cpu_mode == perf::kMiscUser || SplitChain(sample).user.end > 0 ||
         !task.user.by_end().empty();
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
  Masks masks = {.kernel = kernel, .all = roles.all, .added_to_fp = roles.added_to_fp};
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

Recapture::Recapture(const perf::Record& record, const Task& task, std::endian order,
                     bool is_by_perf)
    : record_(record),
      sample_(std::get<perf::Sample>(record.body)),
      event_(*sample_.event),
      fields_(perf::FieldsOf(record, order)),
      has_user_state_(HasUserState(sample_, task)) {
  if (!event_.has_dump()) {
    const uint64_t added = is_by_perf ? perf::kSampleAddr | perf::kSampleDataSource : 0;
    size_in_dwarf_mode_ = fields_.size_of_others() + 8 * (1 + EntriesBeforeUser(sample_)) +
                          size_t{8} * std::popcount(added & ~event_.sample_fields);
  } else if (fields_.dump().size() <
             RoomForDump(event_.user_stack_size, record.bytes.size() - fields_.stack.size())) {
    // A dump also ends with the address space, and simpleperf trims its own.
    dump_limit_ = fields_.dump().size();
  }
}

// Like perf_sample_ustack_size(), which keeps the record's size in 16 bits.
size_t Recapture::RoomForDump(size_t asked, size_t size_of_others) const {
  const size_t left = perf::kMaxRecordSize - std::min(size_of_others + 16, perf::kMaxRecordSize);
  return has_user_state_ ? std::min({asked, left & ~size_t{7}, dump_limit_}) : 0;
}

Shape Recapture::ShapeUnder(const Mask& mask, DumpSize dump) const {
  Shape shape = {.has_dump = event_.has_dump() || (dump && event_.has_call_graph())};
  shape.registers = mask.For(event_, shape.has_dump);
  shape.lacks_registers = has_user_state_ && (shape.registers & ~event_.recorded_registers()) != 0;
  const bool changes_mode = shape.has_dump && !event_.has_dump();
  shape.size =
      changes_mode ? size_in_dwarf_mode_ : fields_.size_of_others() + fields_.callchain.size();
  if (shape.registers != 0)
    shape.size += 8 + (has_user_state_ ? 8 * std::popcount(shape.registers) : 0);
  if (!shape.has_dump) return shape;

  shape.dump = RoomForDump(dump.value_or(event_.user_stack_size), shape.size);
  shape.size += shape.dump == 0 ? 8 : 16 + shape.dump;
  shape.stack = std::min(shape.dump, sample_.stack.size());
  shape.lacks_padding = changes_mode || shape.dump > fields_.dump().size();
  // Where the kernel stopped short of the room it had, it would stop again.
  shape.lacks_stack =
      shape.dump > fields_.dump().size() && sample_.stack.size() == fields_.dump().size();
  return shape;
}

template <typename Take>
void Recapture::ForEachRegister(uint64_t mask, Take take) const {
  uint64_t rest = event_.recorded_registers();
  for (size_t index = 0; index < sample_.registers.size(); ++index, rest &= rest - 1) {
    if (mask & rest & -rest) take(sample_.registers[index]);
  }
}

void Recapture::Encode(const Shape& shape, ByteWriter& out) const {
  out.Clear();
  out.Append(record_.bytes.first(perf::kRecordHeaderSize)).PatchU16(6, shape.size);
  out.Append(fields_.before_callchain).Append(fields_.callchain).Append(fields_.before_registers);
  if (shape.registers != 0) out.U64(sample_.register_abi);
  ForEachRegister(shape.registers, [&](uint64_t value) { out.U64(value); });
  out.Append(fields_.before_stack);
  if (shape.has_dump) out.U64(shape.dump);
  if (shape.dump != 0) out.Append(fields_.dump().first(shape.dump)).U64(shape.stack);
  out.Append(fields_.after_stack);
}

perf::Sample Recapture::Sample(const Shape& shape, perf::Event& event,
                               std::vector<uint64_t>& registers) const {
  event.user_registers = shape.registers;
  event.user_stack_size = shape.has_dump ? std::max<size_t>(shape.dump, 8) : 0;
  event.sample_fields = (event_.sample_fields & ~perf::kSampleRegsUser) |
                        (shape.registers != 0 ? uint64_t{perf::kSampleRegsUser} : 0);
  event.flags = event_.flags;
  event.max_stack = event_.max_stack;
  registers.clear();
  ForEachRegister(shape.registers, [&](uint64_t value) { registers.push_back(value); });
  perf::Sample sample = sample_;
  sample.event = &event;
  sample.registers = perf::Words(registers);
  sample.stack = sample_.stack.first(shape.stack);
  return sample;
}

}  // namespace truestack
