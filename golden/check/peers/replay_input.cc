#include "golden/check/peers/replay_input.h"

#include <gelf.h>

#include "unwind/engine/walk/user_state.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// libunwind searches only the layout that every linker writes: version 1, a 4-byte pointer, a
// 4-byte count, and 4-byte entries relative to the header.
void FindFdeTable(const ElfFile& elf, replay::LoadedFile& file) {
  const Section& header = elf.eh_frame_header();
  ByteReader in(header.bytes, elf.byte_order());
  if (AsText(in.Take(4)) != "\x01\x1b\x03\x3b") return;
  in.Skip(4);
  file.fde_count = in.U32();
  file.eh_frame_header = file.bias + header.address;
  file.fde_table = file.eh_frame_header + in.position();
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

// A mapping starts on a page, which may be in an earlier segment, so only one with code will do.
std::optional<uint64_t> BiasOf(const ElfFile& elf, const Mapping& mapping) {
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf.handle(), index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        segment.p_offset < mapping.OffsetOf(mapping.end) &&
        mapping.file_offset < segment.p_offset + segment.p_filesz) {
      return mapping.start - mapping.file_offset + segment.p_offset - segment.p_vaddr;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<replay::Process> DescribeProcess(const Architecture& arch, const AddressSpace& space,
                                                PeerFiles& files) {
  replay::Process process = {std::string(arch.name), static_cast<uint32_t>(arch.word_size),
                             static_cast<uint32_t>(arch.pc), arch.byte_order == std::endian::big};
  for (const auto& [end, mapping] : space.by_end()) {
    const ElfFile* elf = mapping.module->file();
    const std::optional<uint64_t> bias = elf == nullptr ? std::nullopt : BiasOf(*elf, mapping);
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

}  // namespace truestack
