#include "unwind/arch/decoder.h"

#include <cstdlib>

#include "unwind/arch/capstone.h"
#include "unwind/arch/side_effects.h"

namespace truestack {

std::vector<DecoderMaker*> AllDecoderMakers();
std::vector<SideEffectReader*> AllSideEffectReaders();

std::unique_ptr<Decoder> MakeDecoder(const Architecture& arch) {
  return AllDecoderMakers().at(IndexOf(arch))(arch);
}

SideEffectReader* SideEffectReaderOf(const Architecture& arch) {
  static const auto kReaders = AllSideEffectReaders();
  SideEffectReader* own = kReaders.at(IndexOf(arch));
  return own != nullptr ? own
                        : [](const Architecture&, CodeAddress, Bytes) { return SideEffects(); };
}

Capstone::Capstone(cs_arch arch, cs_mode mode) {
  if (cs_open(arch, mode, &handle_) != CS_ERR_OK) std::abort();
  cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
  instruction_ = cs_malloc(handle_);
}

Capstone::~Capstone() {
  cs_free(instruction_, 1);
  cs_close(&handle_);
}

const cs_insn* Capstone::Decode(uint64_t address, Bytes code) {
  const uint8_t* data = code.data();
  size_t size = code.size();
  return size > 0 && cs_disasm_iter(handle_, &data, &size, &address, instruction_) ? instruction_
                                                                                   : nullptr;
}

std::string Capstone::Disassemble(uint64_t address, Bytes code) {
  if (Decode(address, code) == nullptr) return "(unknown instruction)";
  const std::string operands = instruction_->op_str;
  return instruction_->mnemonic + (operands.empty() ? "" : " " + operands);
}

}  // namespace truestack
