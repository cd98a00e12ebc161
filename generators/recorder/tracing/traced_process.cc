#include "generators/recorder/tracing/traced_process.h"

#include <algorithm>

#include "unwind/perf_data/write/writer.h"

namespace truestack {
namespace {

// Synthetic, so that recordings repeat. Each record gets a microsecond of its own, which is the
// precision that perf prints.
constexpr uint64_t kStartTime = 1'000'000'000;
constexpr uint64_t kTimePerRecord = 1000;

perf::Event EventOf(const TraceSettings& settings, uint32_t dump_size) {
  return {.period = std::max<uint64_t>(settings.period, 1),
          .sample_fields = settings.sample_fields,
          .flags = settings.event_flags,
          .user_registers = settings.user_registers,
          .user_stack_size = dump_size};
}

}  // namespace

const Target& TargetOf(const TraceSettings& settings) {
  return TargetOf(*Architectures()[settings.architecture]);
}

TracedProcess::TracedProcess(Channel& channel, GuestSpace& space, const ProcessStart& start)
    : channel_(channel),
      space_(space),
      target_(TargetOf(channel.settings())),
      event_(EventOf(channel.settings(), channel.settings().user_stack_size)),
      event_with_empty_dump_(EventOf(channel.settings(), 0)),
      pid_(start.task != 0 ? start.task : NewTask()),
      message_(target_.arch->byte_order),
      mappings_(space, event_.user_stack_size != 0),
      signal_frames_(target_) {
  shadow_.mapping_of = [this](uint64_t address) {
    const std::lock_guard lock(space_);
    return space_.MappingOf(address);
  };
  shadow_.call_before = [this](uint64_t address) { return CallBefore(address); };
  shadow_.is_code = [this](uint64_t address) {
    const std::lock_guard lock(space_);
    return !mappings_.RangeAt(address).empty();
  };
  shadow_.refute = [this](std::span<const SampleRange> samples) { Refute(samples); };
  constexpr size_t kLongestName = 15;
  const std::string_view name = std::string_view(start.name).substr(0, kLongestName);
  Send(pid_, {.body = perf::Comm{.name = name, .exec = true}});
}

int32_t TracedProcess::NewTask() { return kCommandsTask + ++channel_.status().tasks; }

int32_t TracedProcess::StartThread() {
  if (!std::exchange(has_started_, true)) return pid_;
  is_shared_ = has_threads_ = true;
  const int32_t tid = NewTask();
  Send(tid, {.body = perf::Fork{pid_, pid_}});
  return tid;
}

int32_t TracedProcess::StartAsChildOf(int32_t parent_tid) {
  const perf::Fork fork = {pid_, parent_tid};
  pid_ = NewTask();
  Send(pid_, {.body = fork});
  return pid_;
}

uint64_t TracedProcess::Send(int32_t tid, perf::Record record, const SampleTrailer& trailer,
                             uint64_t stamp) {
  record.pid = pid_;
  record.tid = tid;
  uint64_t sample = 0;
  channel_.Send([&](uint64_t number) {
    record.time = kStartTime + number * kTimePerRecord;
    perf::EncodeRecord(trailer.stack.empty() ? event_ : event_with_empty_dump_, record, message_);
    if (trailer.truth != nullptr) {
      trailers_.Append(trailer, number, message_);
      sample = channel_.next_sample();
    }
    if (std::holds_alternative<perf::Mmap>(record.body)) message_.U64(stamp);
    return message_.bytes();
  });
  return sample;
}

void TracedProcess::Refute(std::span<const SampleRange> samples) {
  const std::lock_guard lock(space_);
  for (const SampleRange& range : samples) {
    channel_.Send([&](uint64_t /*number*/) {
      message_.Clear();
      return message_.U32(kRefutation).U64(range.first).U64(range.end).bytes();
    });
  }
}

std::string TracedProcess::Remark(Bytes remark, bool awaits_answer) {
  const auto encode = [&](uint64_t number) {
    message_.Clear();
    return message_.U32(kRemark)
        .U32(pid_)
        .U64(awaits_answer ? number + 1 : 0)
        .Append(remark)
        .bytes();
  };
  if (awaits_answer) return channel_.Ask(encode);
  channel_.Send(encode);
  return "";
}

void TracedProcess::RefreshMappings() {
  MappingTracker::Changes changes = mappings_.TakeChanges();
  // The kernel maps a program before its loader, which is how a reader tells the two apart.
  if (instructions_.empty()) {
    const auto program = std::ranges::find_if(changes.added, [&](const CodeMapping& one) {
      return one.range().Contains(program_.start);
    });
    const std::string path = program == changes.added.end() ? "" : program->path;
    std::ranges::stable_sort(changes.added, {},
                             [&](const CodeMapping& one) { return one.path != path; });
  }
  unmappings_ += changes.gone.size();
  for (const CodeMapping& old : changes.gone) {
    // Generated code keeps its sites while its mapping grows and shrinks.
    if (old.path == kAnonymousPath) continue;
    instruction_at_.erase(instruction_at_.lower_bound(old.start),
                          instruction_at_.lower_bound(old.end));
  }
  for (const CodeMapping& mapping : changes.added) {
    Send(pid_,
         {.body = perf::Mmap{.start = mapping.start,
                             .size = mapping.end - mapping.start,
                             .file_offset = mapping.file_offset,
                             .executable = mapping.executable,
                             .path = mapping.path}},
         {}, mapping.stamp);
  }
}

void TracedProcess::NoteTrampoline(const Machine& machine, uint64_t address) {
  const AddressRange added = space_.NoteTrampoline(machine, address);
  mappings_.LookAgainAt(added);
  if (!added.empty()) RefreshMappings();
}

// Code is translated before it first runs, so its mapping is announced before any sample in it.
Instruction& TracedProcess::Translate(uint64_t address, Bytes code) {
  if (instructions_.empty()) program_ = space_.ProgramCode();
  RefreshMappings();
  mappings_.LookAgainAt(space_.NoteCode(address));
  RefreshMappings();
  if (instructions_.empty() && !program_.Contains(address)) loader_ = mappings_.RangeAt(address);

  Instruction*& instruction = instruction_at_[address];
  const size_t code_hash = HashOfCode(code);
  if (instruction != nullptr && instruction->code_hash == code_hash) return *instruction;
  instruction = &instructions_.emplace_back();
  instruction->address = address;
  instruction->next = address + code.size();
  instruction->code_hash = code_hash;
  instruction->number = instructions_.size();
  instruction->starts_handler = handlers_.contains(address);
  instruction->in_program = program_.Contains(address);
  const ByteReader in(code, target_.arch->byte_order);
  instruction->reads_timestamp = InLoader(address) && target_.timestamp_registers != nullptr &&
                                 !target_.timestamp_registers(in).empty();
  instruction->fetches_pc = target_.fetches_pc != nullptr && target_.fetches_pc(in);
  instruction->has_own_link = target_.has_own_link != nullptr && target_.has_own_link(in);
  instruction->returns = MatchesAny(target_.returns, code, target_.arch->byte_order);
  return *instruction;
}

Instruction* TracedProcess::InstructionAt(uint64_t address) const {
  const auto found = instruction_at_.find(address);
  return found == instruction_at_.end() ? nullptr : found->second;
}

void TracedProcess::InstallHandler(const Machine& machine, Syscall syscall, uint64_t signal,
                                   uint64_t action) {
  const std::optional<uint64_t> handler = signal_frames_.Install(machine, syscall, signal, action);
  if (!handler) return;
  handlers_.insert(*handler);
  if (Instruction* translated = InstructionAt(*handler)) translated->starts_handler = true;
}

const ControlSite* TracedProcess::CallBefore(uint64_t address) {
  const std::lock_guard lock(space_);
  const auto after = instruction_at_.lower_bound(address);
  if (after == instruction_at_.begin()) return nullptr;
  const Instruction& before = *std::prev(after)->second;
  return before.next == address && before.effect == Instruction::Effect::kCall ? &before.site
                                                                               : nullptr;
}

std::pair<Counter*, std::optional<uint32_t>> TracedProcess::FindSite(const Instruction& instruction,
                                                                     uint64_t return_address) {
  const auto [site, is_new] = sites_.try_emplace({&instruction, return_address});
  const std::optional<uint32_t> index =
      is_new ? std::optional(channel_.NewCounter()) : std::nullopt;
  if (index) site->second = &channel_.counter(*index);
  site_cache_[CacheSlotOf(instruction, return_address)].store(&*site, std::memory_order_release);
  return {site->second, index};
}

Counter* TracedProcess::KnownSite(const Instruction& instruction, uint64_t return_address) const {
  const auto site = sites_.find({&instruction, return_address});
  return site == sites_.end() ? nullptr : site->second;
}

}  // namespace truestack
