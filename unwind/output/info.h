// `truestack info`: prints a recording's inventory.
#pragma once

#include "unwind/output/inventory.h"

namespace truestack {

enum class InfoFormat { kText, kJson };

absl::Status RunInfo(const InventoryOptions& options, InfoFormat format, std::FILE* out,
                     const Warn& warn);

}  // namespace truestack
