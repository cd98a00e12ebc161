// The decoder follows the floating-point registers itself. This tells only which of the commonest
// instructions store, by the opcode tables of the z/Architecture Principles of Operation.
#include "unwind/arch/side_effects.h"

#include <string_view>

namespace truestack {

SideEffects ReadS390xSideEffects(const Architecture& /*arch*/, CodeAddress /*at*/, Bytes code) {
  using std::string_view_literals::operator""sv;
  const auto is_one_of = [&](int place, std::string_view codes) {
    const auto byte = static_cast<char>(ByteReader(code).At(place).U8());
    return codes.find(byte) != std::string_view::npos;
  };
  // Registers and immediates alone, and then loads and arithmetic.
  if (is_one_of(0,
                "\x07\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1e\x1f\x28\x88\x89\x8a"
                "\xa5\xa7\xb3\xc0\xc2\xec"
                "\x41\x43\x48\x54\x55\x56\x57\x58\x59\x5a\x5b\x68\x71\x78\x91\x95"sv))
    return SideEffects::Known();
  if (is_one_of(0, "\x40\x42\x50\x60\x70\x92\xd2\xd7\xe5")) return SideEffects::Known(true);
  if (is_one_of(0, "\xb9") &&
      is_one_of(1,
                "\x02\x03\x04\x08\x09\x0a\x0b\x0c\x14\x16\x20\x21\x80\x81\x82\x84\x85\xe2\xe4"
                "\xe6\xe7\xe8\xe9\xf2\xf4\xf6\xf7\xf8\xf9"))
    return SideEffects::Known();
  if (is_one_of(0, "\xe3") && is_one_of(5, "\x02\x04\x08\x09\x14\x16\x20\x21\x58\x71\x90\x94"))
    return SideEffects::Known();
  if (is_one_of(0, "\xeb") && is_one_of(5, "\x04\x0a\x0c\x0d\x1c\x1d\xdc\xde\xdf"))
    return SideEffects::Known();
  if (is_one_of(0, "\xe3\xeb") && is_one_of(5, "\x24")) return SideEffects::Known(true);
  return {};
}

}  // namespace truestack
