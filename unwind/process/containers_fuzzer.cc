// Fuzzes the files that a process maps which are no plain ELF file with sections.
//
// The input is read as a jitdump, as a zip archive, and as an ELF file.
#include "unwind/elf/dynamic_symbols.h"
#include "unwind/io/fuzz_target.h"
#include "unwind/process/jit_dump.h"
#include "unwind/process/zip_archive.h"

namespace truestack {

void Fuzz(ByteReader input) {
  const Bytes bytes = input.Rest();
  for (const bool shares_clock : {false, true}) {
    if (const auto dump = JitDump::Parse(bytes, shares_clock); dump.ok())
      (*dump)->Find(ByteReader(bytes).At(72).U64(), UINT32_MAX);
  }
  for (const ArchiveMember& member : StoredMembersOf(bytes)) {
    if (member.offset + member.size > bytes.size()) std::abort();
  }
  if (const auto file = ElfFile::FromImage("fuzzed", std::string(AsText(bytes))); file.ok()) {
    DynamicCodeSymbols(**file);
    (*file)->HandleForLibdw();
  }
}

}  // namespace truestack
