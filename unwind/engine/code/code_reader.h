// The instructions of one file.
#pragma once

#include <vector>

#include "unwind/arch/idioms.h"
#include "unwind/arch/side_effects.h"
#include "unwind/elf/elf_file.h"

namespace truestack {

// The most instructions that a private call is followed through.
inline constexpr int kLongestPrivateRoutine = 256;

// A frame's PC, as a link-time address.
struct CodePoint {
  CodeAddress at;  // Only a return address tells Arm's state.
  bool is_return_address = false;

  // A call may be the last instruction of its function, so a return address is looked up just
  // before itself.
  uint64_t instruction() const { return at.address - (is_return_address ? 1 : 0); }
};

class CodeReader final : public Code {
 public:
  // A rule depends only on what a retpoline, or a private call through LR, stands for. An audit
  // judges them as the instructions that they are.
  enum class Purpose : uint8_t { kAudit, kRules };

  CodeReader(const ElfFile& file, Decoder& decoder, Purpose purpose = Purpose::kAudit);
  CodeReader(const CodeReader&) = delete;
  CodeReader& operator=(const CodeReader&) = delete;

  const ElfFile& file() const { return file_; }
  const Idioms& idioms() const { return *idioms_; }
  const Habits& habits() const { return idioms_->habits(); }

  const Architecture& arch() const override { return arch_; }
  Bytes BytesAt(uint64_t address) const override { return file_.BytesAt(address); }
  std::optional<DecodedInstruction> Decode(CodeAddress at) const override;
  bool IsInPlt(uint64_t address) const override;
  uint64_t StartOfText(uint64_t address) const override;
  Bytes SectionNamed(std::string_view name) const override { return file_.FindSection(name).bytes; }
  uint64_t StartOfSection(std::string_view name) const override {
    return file_.FindSection(name).address;
  }

  // Unknown where Decode() tells more than the bytes alone do.
  SideEffects SideEffectsOf(CodeAddress at, const DecodedInstruction& instruction) const;

  // Nothing where an address alone does not tell the instruction set.
  std::optional<DecodedInstruction> DecodeAlone(uint64_t address) const;
  // Where a function's first real instruction is, after any landing pad for branch protection.
  uint64_t PastLandingPad(uint64_t start, uint64_t end) const;

  // The first indirect jump of .plt goes to the loader, if something was pushed before it.
  bool JumpsToLazyBinder(uint64_t address) const;

  // The call that would leave this return address, if the bytes before it can be read as one.
  std::optional<DecodedInstruction> CallBefore(CodeAddress return_address) const;

 private:
  std::optional<DecodedInstruction> DecodeOne(CodeAddress at) const;
  // Gives a private call the operations of its callee, if that runs straight on to its return.
  void Inline(DecodedInstruction& call) const;

  const ElfFile& file_;
  const Architecture& arch_;
  Decoder& decoder_;
  std::vector<Section> plt_;
  std::unique_ptr<Idioms> idioms_;
  const Purpose purpose_;
};

}  // namespace truestack
