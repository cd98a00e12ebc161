#include "golden/check/blame/disassembly.h"

#include <fmt/format.h>

namespace truestack {

Decoder* Disassembler::DecoderOf(const ElfFile& file) {
  if (file.arch() == nullptr) return nullptr;
  const auto [entry, is_new] = decoders_.try_emplace(file.arch());
  if (is_new) entry->second = MakeDecoder(*file.arch());
  return entry->second.get();
}

std::string Disassembler::Text(const ElfFile& file, uint64_t address, std::optional<bool> thumb) {
  Decoder* decoder = DecoderOf(file);
  if (decoder == nullptr) return std::string(kNoCode);
  const auto as = [&](bool state) {
    return decoder->Disassemble({address, state}, file.BytesAt(address));
  };
  if (!file.arch()->has_thumb() || address % 4 != 0) return as(file.arch()->has_thumb());
  return thumb ? as(*thumb) : fmt::format("{} (Thumb) or {} (ARM)", as(true), as(false));
}

Disassembler::Listing Disassembler::List(const ElfFile& file, CodeAddress start, uint64_t end) {
  Listing listing;
  Decoder* decoder = DecoderOf(file);
  for (CodeAddress at = start; decoder != nullptr && at.address < end;) {
    const std::optional<DecodedInstruction> decoded = decoder->Decode(at, file.BytesAt(at.address));
    if (!decoded || decoded->size == 0) break;
    listing[at.address] = decoder->Disassemble(at, file.BytesAt(at.address));
    at.address += decoded->size;
  }
  return listing;
}

std::optional<Disassembler::Call> Disassembler::CallBefore(const ElfFile& file,
                                                           uint64_t return_address,
                                                           std::optional<bool> thumb) {
  Decoder* decoder = DecoderOf(file);
  if (decoder == nullptr) return std::nullopt;
  for (const bool state : {true, false}) {
    if (state != thumb.value_or(state) || (state && !file.arch()->has_thumb())) continue;
    for (const int size : decoder->call_sizes()) {
      const CodeAddress at = {return_address - size, state};
      const std::optional<DecodedInstruction> call = decoder->Decode(at, file.BytesAt(at.address));
      if (!call || call->flow != Flow::kCall || call->size != size) continue;
      return Call{at, call->targets.empty() ? std::nullopt : std::optional(call->targets[0])};
    }
  }
  return std::nullopt;
}

}  // namespace truestack
