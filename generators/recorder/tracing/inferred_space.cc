#include "generators/recorder/tracing/inferred_space.h"

#include <elf.h>

#include <algorithm>
#include <fstream>

namespace truestack {
namespace {

uint64_t PageStart(uint64_t address) { return address & ~(kGuestPageSize - 1); }
uint64_t PageEnd(uint64_t end) { return PageStart(end + kGuestPageSize - 1); }
AddressRange PageOf(uint64_t address) { return {PageStart(address), PageEnd(address + 1)}; }

struct Segment {
  uint64_t flags;
  uint64_t offset;
  uint64_t address;
  uint64_t file_size;
  uint64_t memory_size;
};

// libelf is not used, since this also runs inside QEMU.
std::vector<Segment> ReadSegments(const std::string& path, const Architecture& arch) {
  std::ifstream file(path, std::ios::binary);
  std::string buffer;
  const auto read = [&](uint64_t offset, size_t size) {
    buffer.resize(size);
    file.seekg(static_cast<std::streamoff>(offset)).read(buffer.data(), std::ssize(buffer));
    return ByteReader(AsBytes(buffer).first(file.gcount()), arch.byte_order);
  };
  const int word = arch.word_size;
  ByteReader header = read(0, sizeof(Elf64_Ehdr));
  if (AsText(header.Take(SELFMAG)) != ELFMAG) return {};
  header = header.At(offsetof(Elf64_Ehdr, e_entry) + word);
  const uint64_t table_offset = header.Word(word);
  header.Skip(word + 8);
  const size_t count = header.U16();
  const size_t entry_size = word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);

  std::vector<Segment> segments;
  for (ByteReader table = read(table_offset, count * entry_size); !table.done();) {
    ByteReader in = table.Slice(entry_size);
    if (in.U32() != PT_LOAD) continue;
    Segment segment = {word == 8 ? in.U32() : 0, in.Word(word), in.Word(word)};
    in.Skip(word);
    segment.file_size = in.Word(word);
    segment.memory_size = in.Word(word);
    if (word == 4) segment.flags = in.U32();
    segments.push_back(segment);
  }
  return segments;
}

const HostMapping* Find(const std::vector<HostMapping>& mappings, uint64_t address) {
  const auto found = std::ranges::find_if(
      mappings, [&](const HostMapping& mapping) { return mapping.range.Contains(address); });
  return found == mappings.end() ? nullptr : &*found;
}

bool IsStillMapped(const CodeMapping& code, const HostMapping& host) {
  if (host.path.empty()) return code.path == kAnonymousPath || code.path == kSignalPagePath;
  const CodeMapping now = host.Part(code.range(), /*executable=*/true);
  return now.path == code.path && now.file_offset == code.file_offset;
}

}  // namespace

const InferredSpace::Code* InferredSpace::CodeAt(uint64_t address) const {
  const auto found = std::ranges::find_if(
      code_, [&](const Code& code) { return code.mapping.range().Contains(address); });
  return found == code_.end() ? nullptr : &*found;
}

bool InferredSpace::IsFixedCode(uint64_t address) const {
  const Code* code = CodeAt(address);
  return code != nullptr && code->is_fixed;
}

bool InferredSpace::NoteCode(uint64_t address) {
  if (CodeAt(address) != nullptr) return false;
  const std::vector<HostMapping> mappings = HostMappings();
  const HostMapping* host = Find(mappings, address);
  if (host == nullptr) return false;
  Code& code = code_.emplace_back(Code{host->Part(PageOf(address), /*executable=*/true)});
  if (host->path.empty()) return true;

  const uint64_t offset = host->file_offset + address - host->range.start;
  const std::vector<Segment> segments = ReadSegments(host->path, *target_.arch);
  for (const Segment& segment : segments) {
    if (!(segment.flags & PF_X) || offset - segment.offset >= segment.file_size) continue;
    const uint64_t start = address - (offset - segment.offset);
    const uint64_t bias = start - segment.address;
    const Segment& last = segments.back();
    code = {{PageStart(start), PageEnd(start + segment.file_size), PageStart(segment.offset),
             host->path},
            {PageStart(bias + segments.front().address),
             PageEnd(bias + last.address + last.memory_size)},
            !(segment.flags & PF_W)};
  }
  return true;
}

// From 8.2 on, QEMU's trampolines are in its vDSO, which the guest knows nothing else of.
bool InferredSpace::NoteTrampoline(const Machine& machine, uint64_t address) {
  if (!NoteCode(address)) return false;
  CodeMapping& mapping = code_.back().mapping;
  if (mapping.path != kAnonymousPath) return true;
  mapping.path = kSignalPagePath;
  mapping.file_offset = 0;
  if (const std::string_view first = target_.first_trampoline; !first.empty()) {
    const size_t offset =
        AsText(machine.Memory(mapping.start, address - mapping.start + first.size())).rfind(first);
    if (offset != std::string_view::npos) mapping.start += offset;
  }
  return true;
}

std::vector<CodeMapping> InferredSpace::CodeMappings(bool with_data) {
  const std::vector<HostMapping> host_mappings = HostMappings();
  std::erase_if(code_, [&](const Code& code) {
    const HostMapping* host = Find(host_mappings, code.mapping.start);
    return host == nullptr || !IsStillMapped(code.mapping, *host);
  });
  std::vector<CodeMapping> mappings;
  mappings.reserve(code_.size());
  for (const Code& code : code_) mappings.push_back(code.mapping);
  if (!with_data) return mappings;
  for (const HostMapping& host : host_mappings) {
    const auto owner = std::ranges::find_if(code_, [&](const Code& code) {
      return code.mapping.path == host.path && code.image.Contains(host.range.start);
    });
    if (owner == code_.end()) continue;
    // The host joins read-only data to the code beside it.
    for (uint64_t start = host.range.start; start < host.range.end;) {
      AddressRange gap = {start, host.range.end};
      for (const Code& code : code_) {
        if (code.mapping.end > start) gap.end = std::min(gap.end, code.mapping.start);
      }
      if (gap.end > start) mappings.push_back(host.Part(gap, /*executable=*/false));
      start = gap.end > start ? gap.end : CodeAt(start)->mapping.end;
    }
  }
  return mappings;
}

AddressRange InferredSpace::MappingOf(uint64_t address) {
  AddressRange run;
  std::string permissions;
  for (const HostMapping& host : HostMappings()) {
    if (host.range.start != run.end || host.permissions != permissions) {
      if (run.Contains(address)) break;
      run.start = host.range.start;
      permissions = host.permissions;
    }
    run.end = host.range.end;
  }
  return run.Contains(address) ? run : AddressRange{};
}

AddressRange InferredSpace::ProgramCode() {
  NoteCode(entry_);
  const Code* code = CodeAt(entry_);
  return code == nullptr ? AddressRange{} : code->mapping.range();
}

}  // namespace truestack
