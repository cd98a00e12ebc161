// Names the code at an address: its function and its instruction.
#pragma once

#include <map>
#include <memory>

#include "generators/truth/true_stack.h"
#include "golden/check/blame/blame.h"
#include "unwind/arch/decoder.h"
#include "unwind/elf/elf_file.h"
#include "unwind/process/address_space.h"

namespace truestack {

// Instructions as text, and the call that comes before a return address. Addresses are those that
// the file was linked at. `thumb` is nothing where it is not known.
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

struct Function {
  std::string module;  // Its path.
  std::string name;
  FunctionKey key;
  uint64_t start = 0;
  uint64_t end = 0;  // 0 if it is not known.
  std::optional<bool> thumb;
};

// A true frame, in its file's terms. For a return address, the instruction is the call.
struct CodeSpot {
  const Function* function;
  const ElfFile* file;  // Null if there is none, and `address` is then an offset.
  uint64_t address;
  std::optional<bool> thumb;
};

// Puts each address in a function, even where the file is stripped or missing.
class FunctionIndex {
 public:
  explicit FunctionIndex(Disassembler& disassembler);
  ~FunctionIndex();

  // By a symbol, a section of stubs or an FDE. All the other code of a module is one function.
  const Function& Around(const Module* module, uint64_t file_offset);
  // This divides that other code too, at the entries that the callers of frames name.
  CodeSpot Locate(const AddressSpace& space, const TrueStack& truth, size_t frame);

 private:
  struct ModuleIndex;

  ModuleIndex& IndexOf(const Module* module);
  std::optional<CodeAddress> EntryCalledBy(const AddressSpace& space, const TrueFrame& caller,
                                           const Module& module);

  Disassembler& disassembler_;
  std::map<const Module*, std::unique_ptr<ModuleIndex>> modules_;
};

}  // namespace truestack
