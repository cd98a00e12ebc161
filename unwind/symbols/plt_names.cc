#include "unwind/symbols/plt_names.h"

#include "unwind/elf/plt.h"
#include "unwind/symbols/demangle.h"

namespace truestack {
namespace {

std::string_view NameOfSlot(const ImportSlot& slot, const Module& module) {
  if (!slot.name.empty()) return slot.name;
  const FunctionSymbol* resolver = module.symbols().Find(ResolverOf(slot, *module.file()));
  return resolver == nullptr ? std::string_view() : resolver->name;
}

}  // namespace

PltStubs NamePltStubs(const Module& module) {
  std::vector<PltStubs::Range> stubs;
  for (const PltStub& stub : FindPltStubs(*module.file())) {
    if (const std::string_view target = NameOfSlot(stub.slot, module); !target.empty())
      stubs.push_back({stub.start, stub.end, Demangle(target) + "@plt"});
  }
  return PltStubs(std::move(stubs));
}

}  // namespace truestack
