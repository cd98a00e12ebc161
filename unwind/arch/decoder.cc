#include "unwind/arch/decoders.h"

namespace truestack {

std::unique_ptr<Decoder> MakeDecoder(const Architecture& arch) {
  if (&arch == &I686() || &arch == &X86_64()) return MakeX86Decoder(arch);
  if (&arch == &Armv7()) return MakeArmv7Decoder();
  if (&arch == &Aarch64()) return MakeAarch64Decoder();
  return nullptr;
}

}  // namespace truestack
