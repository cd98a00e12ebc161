// Each architecture's decoder.
#pragma once

#include "unwind/arch/decoder.h"

namespace truestack {

std::unique_ptr<Decoder> MakeX86Decoder(const Architecture& arch);
std::unique_ptr<Decoder> MakeArmv7Decoder();
std::unique_ptr<Decoder> MakeAarch64Decoder();

}  // namespace truestack
