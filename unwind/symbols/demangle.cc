#include "unwind/symbols/demangle.h"

#include <cstdlib>
#include <memory>

// Otherwise libiberty declares basename() again, differently.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace truestack {

std::string Demangle(std::string_view symbol) {
  std::string name(symbol);
  const std::unique_ptr<char, void (*)(void*)> plain(cplus_demangle(name.c_str(), DMGL_AUTO),
                                                     std::free);
  if (plain != nullptr) name = plain.get();
  return name;
}

}  // namespace truestack
