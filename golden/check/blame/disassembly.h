// Instructions as text, and the call that comes before a return address.
#pragma once

#include <map>
#include <memory>

#include "unwind/arch/decoder.h"
#include "unwind/elf/elf_file.h"

namespace truestack {

// Addresses are those that the file was linked at. `thumb` is nothing where it is not known.
class Disassembler {
 public:
  using Listing = std::map<uint64_t, std::string>;

  struct Call {
    CodeAddress at;
    std::optional<CodeAddress> target;
  };

  std::string Text(const ElfFile& file, uint64_t address, std::optional<bool> thumb);
  Listing List(const ElfFile& file, CodeAddress start, uint64_t end);
  std::optional<Call> CallBefore(const ElfFile& file, uint64_t return_address,
                                 std::optional<bool> thumb);

 private:
  Decoder* DecoderOf(const ElfFile& file);

  std::map<const Architecture*, std::unique_ptr<Decoder>> decoders_;
};

inline constexpr std::string_view kNoCode = "(no code to show)";

}  // namespace truestack
