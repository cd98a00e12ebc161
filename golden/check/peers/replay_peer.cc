#include "golden/check/peers/replay_peer.h"

#include <fmt/format.h>
#include <gelf.h>

#include <algorithm>
#include <numeric>

#include "golden/check/peers/asked_peer.h"
#include "golden/check/peers/replay/session.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// libunwind searches only the layout that every linker writes: version 1, a 4-byte pointer, a
// 4-byte count, and 4-byte entries relative to the header.
void FindFdeTable(const ElfFile& elf, replay::LoadedFile& file) {
  ByteReader in(elf.eh_frame_header().bytes, elf.byte_order());
  if (AsText(in.Take(4)) != "\x01\x1b\x03\x3b") return;
  in.Skip(4);
  file.fde_count = in.U32();
  file.fde_table = file.eh_frame_header + in.position();
}

void FindSections(const ElfFile& elf, replay::LoadedFile& file) {
  const auto place = [&](const Section& section) {
    return std::pair(section.bytes.empty() ? 0 : file.bias + section.address, section.bytes.size());
  };
  std::tie(file.text, file.text_size) = place(elf.FindSection(".text"));
  std::tie(file.eh_frame, file.eh_frame_size) = place(elf.FindSection(".eh_frame"));
  std::tie(file.eh_frame_header, file.eh_frame_header_size) = place(elf.eh_frame_header());
}

void FindSegments(const ElfFile& elf, replay::LoadedFile& file) {
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf.handle(), index, &segment) != nullptr; ++index) {
    const uint64_t address = file.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD)
      file.segments.push_back({address, segment.p_offset, segment.p_filesz});
    if (segment.p_type == PT_ARM_EXIDX && elf.machine() == EM_ARM) {
      file.exidx = address;
      file.exidx_size = segment.p_memsz;
    }
  }
}

class ReplayPeer final : public AskedPeer {
 public:
  ReplayPeer(PeerCommand command, std::string version, const std::string& remedy, Seconds patience,
             PeerEnding otherwise)
      : AskedPeer(std::move(command), patience), otherwise_(otherwise) {
    report_.version = std::move(version);
    if (!Start()) {
      NoteFailure();
    } else if (!greeting_.empty()) {
      report_ = {.status = UnwinderStatus::kNotInstalled,
                 .message = fmt::format("{}; {}", greeting_, remedy)};
    }
  }

 private:
  bool CanAsk(const perf::Sample& sample, const Task& task) const override {
    return task.arch != nullptr && CaptureOf(*task.arch, sample);
  }

  bool Greet() override {
    slots_.fill(std::nullopt);
    const std::optional<std::string_view> greeting = Receive();
    greeting_ = greeting.value_or("");
    return greeting.has_value();
  }

  std::optional<std::string_view> Receive() {
    const std::optional<std::string_view> size = process().Read(4);
    return size ? process().Read(ByteReader(AsBytes(*size)).U32()) : std::nullopt;
  }

  template <typename Subject>
  bool Send(replay::Request request, size_t slot, const Subject& subject) {
    ByteWriter body;
    replay::Encode(subject, body.U8(static_cast<uint8_t>(request)).U8(slot));
    return process().Send(AsText(ByteWriter().U32(body.size()).Append(body.bytes()).bytes()));
  }

  absl::StatusOr<bool> Ask(const perf::Record& record, const Task& task,
                           PeerStack& stack) override {
    const replay::Capture capture = *CaptureOf(*task.arch, std::get<perf::Sample>(record.body));
    size_t slot = std::ranges::find(slots_, std::optional(task.user.version())) - slots_.begin();
    if (slot == slots_.size()) {
      slot = processes_sent_++ % slots_.size();
      slots_[slot] = task.user.version();
      ASSIGN_OR_RETURN(const auto described, DescribeProcess(*task.arch, task.user, files_));
      if (!Send(replay::Request::kProcess, slot, described)) return false;
    }
    const auto answer = Send(replay::Request::kCapture, slot, capture) ? Receive() : std::nullopt;
    if (!answer) return false;
    ByteReader in(AsBytes(*answer));
    stack.ending = in.U8() != 0 ? PeerEnding::kOutermost : otherwise_;
    while (!in.done()) stack.frames.push_back({in.U64()});
    return true;
  }

  PeerEnding otherwise_;
  PeerFiles files_;
  std::string greeting_;
  std::array<std::optional<uint64_t>, replay::kSlots> slots_;  // Versions of address spaces.
  size_t processes_sent_ = 0;
};

}  // namespace

absl::StatusOr<replay::Process> DescribeProcess(const Architecture& arch, const AddressSpace& space,
                                                PeerFiles& files) {
  replay::Process process = {std::string(arch.name), static_cast<uint32_t>(arch.word_size),
                             static_cast<uint32_t>(arch.pc), arch.byte_order == std::endian::big};
  static_assert(replay::kRegisters == kMaxRegisters);
  std::iota(process.columns.begin(), process.columns.end(), 0);
  for (const auto& [column, reg] : arch.other_columns) process.columns[reg] = column;
  for (const auto& [end, mapping] : space.by_end()) {
    const ElfFile* elf = mapping.module->file();
    const std::optional<uint64_t> bias = BiasOf(mapping);
    if (!bias) continue;
    ASSIGN_OR_RETURN(const std::string path, files.PathOf(*mapping.module));
    if (!process.files.empty() && process.files.back().path == path &&
        process.files.back().bias == *bias) {
      process.files.back().code_end = end;
      continue;
    }
    process.files.push_back({path, *bias, mapping.start, end});
    replay::LoadedFile& file = process.files.back();
    file.has_debug_frame = elf->HasSection(".debug_frame");
    FindSections(*elf, file);
    FindFdeTable(*elf, file);
    FindSegments(*elf, file);
  }
  return process;
}

std::optional<replay::Capture> CaptureOf(const Architecture& arch, const perf::Sample& sample) {
  Registers registers;
  ReadRegisters(sample, arch, registers);
  if (!registers.Has(arch.pc) || !registers.Has(arch.sp)) return std::nullopt;
  replay::Capture capture = {.stack_start = registers[arch.sp], .stack = sample.stack};
  for (int reg = 0; reg < std::ssize(capture.registers); ++reg) {
    if (!registers.Has(reg)) continue;
    capture.known_registers |= Bit(reg);
    capture.registers[reg] = registers[reg];
  }
  return capture;
}

std::unique_ptr<Peer> StartReplayPeer(PeerCommand command, std::string version,
                                      const std::string& remedy, Seconds patience,
                                      PeerEnding otherwise) {
  return std::make_unique<ReplayPeer>(std::move(command), std::move(version), remedy, patience,
                                      otherwise);
}

}  // namespace truestack
