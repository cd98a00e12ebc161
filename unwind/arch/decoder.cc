#include "unwind/arch/decoder.h"

namespace truestack {

std::vector<DecoderMaker*> AllDecoderMakers();

std::unique_ptr<Decoder> MakeDecoder(const Architecture& arch) {
  const auto all = Architectures();
  DecoderMaker* make = AllDecoderMakers().at(std::ranges::find(all, &arch) - all.begin());
  return make == nullptr ? nullptr : make(arch);
}

}  // namespace truestack
