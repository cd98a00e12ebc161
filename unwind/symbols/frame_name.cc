#include "unwind/symbols/frame_name.h"

#include <csetjmp>

// Otherwise libiberty declares basename() again, differently.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace truestack {
namespace {

// A symbol can refer to its own parts, so each few bytes of it can double the name.
constexpr size_t kMaxNameSize = 1 << 20;

struct Output {
  std::string text;
  std::jmp_buf give_up;
};

// libiberty has no way to stop, and is not built to be thrown through.
void Append(const char* text, size_t size, void* opaque) {
  Output& output = *static_cast<Output*>(opaque);
  if (output.text.size() + size > kMaxNameSize) std::longjmp(output.give_up, 1);
  output.text.append(text, size);
}

// Rust comes first, since its older symbols are also valid C++.
bool DemangleInto(const char* symbol, Output& output) {
  if (setjmp(output.give_up) != 0) return false;
  if (rust_demangle_callback(symbol, DMGL_AUTO, Append, &output) != 0) return true;
  output.text.clear();
  return cplus_demangle_v3_callback(symbol, DMGL_AUTO, Append, &output) != 0;
}

}  // namespace

std::optional<FrameName> NameAt(const Module* module, uint64_t file_offset) {
  if (module == nullptr || module->file() == nullptr) return std::nullopt;
  const std::optional<uint64_t> address = module->file()->AddressOfOffset(file_offset);
  const FunctionSymbol* function = address ? module->symbols().Find(*address) : nullptr;
  if (function == nullptr) return std::nullopt;
  return FrameName{function->name, *address - function->start};
}

std::string Demangle(std::string_view symbol) {
  std::string name(symbol);
  Output output;
  return DemangleInto(name.c_str(), output) ? std::move(output.text) : std::move(name);
}

}  // namespace truestack
