#include "generators/recorder/tracing/inferred_space.h"

#include <elf.h>

#include <algorithm>
#include <fstream>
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

namespace {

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

}  // namespace

const InferredSpace::Code* InferredSpace::CodeAt(uint64_t address) const {
  const auto [first, last] = Overlapping(code_, {address, address + 1}, &Code::range);
  return first == last ? nullptr : &first->second;
}

bool InferredSpace::IsFixedCode(uint64_t address) const {
  const Code* code = CodeAt(address);
  return code != nullptr && code->is_fixed;
}

// What is mapped at the start of `range`.
CodeMapping InferredSpace::HostPart(AddressRange range) {
  const std::vector<HostMapping> file = files_.In({range.start, range.start + 1});
  return (file.empty() ? HostMapping{range} : file.front()).Part(range, /*executable=*/true);
}

AddressRange InferredSpace::NoteCode(uint64_t address) {
  if (CodeAt(address) != nullptr) return {};
  const CodeMapping page = HostPart(PageOf(address));
  Code code = {page, page.range()};
  const uint64_t offset = page.file_offset + address - page.start;
  const std::vector<Segment> segments =
      page.path == kAnonymousPath ? std::vector<Segment>() : ReadSegments(page.path, *target_.arch);
  for (const Segment& segment : segments) {
    if (!(segment.flags & PF_X) || offset - segment.offset >= segment.file_size) continue;
    const uint64_t start = address - (offset - segment.offset);
    const uint64_t bias = start - segment.address;
    const Segment& last = segments.back();
    code = {{PageStart(start), PageEnd(start + segment.file_size), PageStart(segment.offset),
             page.path, true, page.stamp},
            {PageStart(bias + segments.front().address),
             PageEnd(bias + last.address + last.memory_size)},
            !(segment.flags & PF_W)};
  }
  const auto [first, last] = Overlapping(code_, code.range(), &Code::range);
  code_.erase(first, last);
  code_[code.mapping.end] = code;
  return code.image.Hull(code.range());
}

// From 8.2 on, QEMU's trampolines are in its vDSO, which the guest knows nothing else of.
AddressRange InferredSpace::NoteTrampoline(const Machine& machine, uint64_t address) {
  const AddressRange added = NoteCode(address);
  if (added.empty()) return added;
  CodeMapping& mapping = code_.upper_bound(address)->second.mapping;
  if (mapping.path != kAnonymousPath) return added;
  mapping.path = kSignalPagePath;
  mapping.file_offset = 0;
  if (const std::string_view first = target_.first_trampoline; !first.empty()) {
    const size_t offset =
        AsText(machine.Memory(mapping.start, address - mapping.start + first.size())).rfind(first);
    if (offset != std::string_view::npos) mapping.start += offset;
  }
  return added;
}

std::vector<GuestCode> InferredSpace::CodeIn(AddressRange range) {
  std::vector<GuestCode> found;
  for (auto [next, last] = Overlapping(code_, range, &Code::range); next != last;) {
    const CodeMapping& was = next->second.mapping;
    const CodeMapping now = HostPart(was.range());
    const bool is_still_mapped =
        was.path == kSignalPagePath
            ? now.path == kAnonymousPath
            : now.path == was.path && now.file_offset == was.file_offset && now.stamp == was.stamp;
    if (is_still_mapped) found.push_back({was, next->second.image});
    next = is_still_mapped ? std::next(next) : code_.erase(next);
  }
  return found;
}

AddressRange InferredSpace::MappingOf(uint64_t address) {
  AddressRange run;
  std::string permissions;
  for (const HostMapping& host : files_.ReadAll()) {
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
