// Writes a C program with a random call graph, frames and attributes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace truestack {

// The text depends on the seed alone. The program has defined behaviour, soon exits with 0, and
// keeps its whole stack within perf's largest dump.
std::string RandomProgram(uint64_t seed);

// Whether a symbol of such a program comes from its text, rather than from a library.
inline bool IsGeneratedFunction(std::string_view symbol) {
  return symbol.starts_with("gen_") || symbol == "main" || symbol.starts_with("main.");
}

}  // namespace truestack
