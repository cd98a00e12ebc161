// Writes a C program with a random call graph, frames and attributes.
#pragma once

#include <cstdint>
#include <iterator>
#include <random>
#include <string>
#include <string_view>

namespace truestack {

// Seeded choices that are the same with every standard library. The standard fixes an engine's
// output, but not what its distributions make of it.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Below(uint64_t limit) { return engine_() % limit; }
  bool OneIn(uint64_t count) { return Below(count) == 0; }

  template <typename Choices>
  const auto& Pick(const Choices& choices) {
    return choices[Below(std::size(choices))];
  }

 private:
  std::mt19937_64 engine_;
};

// The text depends on the seed alone. The program has defined behaviour, soon exits with 0, and
// keeps its whole stack within perf's largest dump.
std::string RandomProgram(uint64_t seed);

// Whether a symbol of such a program comes from its text, rather than from a library.
inline bool IsGeneratedFunction(std::string_view symbol) {
  return symbol.starts_with("gen_") || symbol == "main" || symbol.starts_with("main.");
}

}  // namespace truestack
