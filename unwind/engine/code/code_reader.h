// The instructions of one file.
#pragma once

#include <vector>

#include "unwind/arch/decoder.h"
#include "unwind/elf/elf_file.h"

namespace truestack {

class CodeReader {
 public:
  CodeReader(const ElfFile& file, Decoder& decoder);

  const ElfFile& file() const { return file_; }
  const Architecture& arch() const { return arch_; }

  std::optional<DecodedInstruction> Decode(CodeAddress at) const;

  bool IsInPlt(uint64_t address) const;
  // The first indirect jump of .plt goes to the loader, if something was pushed before it.
  bool JumpsToLazyBinder(uint64_t address) const;

  // The call that would leave this return address, if the bytes before it can be read as one.
  std::optional<DecodedInstruction> CallBefore(CodeAddress return_address) const;

 private:
  const ElfFile& file_;
  const Architecture& arch_;
  Decoder& decoder_;
  std::vector<Section> plt_;
};

}  // namespace truestack
