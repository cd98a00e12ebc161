// Seeded choices that are the same with every standard library.
#pragma once

#include <cstdint>
#include <iterator>
#include <random>

namespace truestack {

// The standard fixes an engine's output, but not what its distributions make of it.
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

}  // namespace truestack
