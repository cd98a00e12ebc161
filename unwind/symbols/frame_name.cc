#include "unwind/symbols/frame_name.h"

namespace truestack {

std::optional<FrameName> NameAt(const Module* module, uint64_t file_offset) {
  if (module == nullptr || module->file() == nullptr) return std::nullopt;
  const std::optional<uint64_t> address = module->file()->AddressOfOffset(file_offset);
  const FunctionSymbol* function = address ? module->symbols().Find(*address) : nullptr;
  if (function == nullptr) return std::nullopt;
  return FrameName{function->name, *address - function->start};
}

}  // namespace truestack
