// What a decoder makes of one instruction at 0x1000, as text for tests to compare.
#pragma once

#include <array>
#include <sstream>
#include <string>

#include "unwind/arch/decoder.h"

namespace truestack {

// Such as "store 29 31 -16; add 31 31 -16", with the flow, targets and clobbers after.
inline std::string Effects(const Architecture& arch, Bytes code, bool thumb = false) {
  constexpr std::array kOperations = {"add",  "add-reg", "sub-reg",  "const", "align",
                                      "load", "store",   "push-mem", "open",  "shift"};
  constexpr std::array kFlows = {"", "jump", "branch", "call", "indirect", "return", "trap"};
  const std::optional<DecodedInstruction> decoded =
      MakeDecoder(arch)->Decode({0x1000, thumb}, code);
  if (!decoded) return "none";
  std::ostringstream text;
  for (const Operation& op : decoded->operations) {
    text << kOperations[op.kind] << " " << op.reg << " " << op.base << " " << op.offset << "; ";
  }
  text << kFlows[static_cast<int>(decoded->flow)] << std::hex;
  if (decoded->taken != Flow::kJump) text << " or " << kFlows[static_cast<int>(decoded->taken)];
  for (const CodeAddress& target : decoded->targets)
    text << " " << target.address << (target.thumb ? "t" : "");
  if (decoded->clobbered != 0) text << "clobbers " << decoded->clobbered;
  return text.str();
}

}  // namespace truestack
