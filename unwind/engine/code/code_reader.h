// The instructions of one file.
#pragma once

#include <algorithm>
#include <vector>

#include "unwind/arch/decoder.h"
#include "unwind/elf/elf_file.h"

namespace truestack {

class CodeReader {
 public:
  CodeReader(const ElfFile& file, Decoder& decoder)
      : file_(file), arch_(*file.arch()), decoder_(decoder) {
    for (const char* name : {".plt", ".iplt", ".plt.got", ".plt.sec"})
      plt_.push_back(file.FindSection(name));
  }

  const ElfFile& file() const { return file_; }
  const Architecture& arch() const { return arch_; }

  std::optional<DecodedInstruction> Decode(CodeAddress at) const {
    return decoder_.Decode(at, file_.BytesAt(at.address));
  }

  bool IsInPlt(uint64_t address) const {
    return std::any_of(plt_.begin(), plt_.end(),
                       [&](const Section& section) { return section.Contains(address); });
  }

  // The call that would leave this return address, if the bytes before it can be read as one.
  std::optional<DecodedInstruction> CallBefore(CodeAddress return_address) const {
    for (const int size : decoder_.call_sizes()) {
      std::optional<DecodedInstruction> call =
          Decode({return_address.address - size, return_address.thumb});
      if (call && call->flow == Flow::kCall && call->size == size) return call;
    }
    return std::nullopt;
  }

 private:
  const ElfFile& file_;
  const Architecture& arch_;
  Decoder& decoder_;
  std::vector<Section> plt_;
};

}  // namespace truestack
