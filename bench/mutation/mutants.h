// Changes, moves or drops one CFI directive of a compiler's assembly.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generators/random_programs/random_program.h"

namespace truestack::bench {

struct Mutant {
  std::string function;
  std::string operation;  // "drop", "move" or "change".
  std::string change;     // Such as "line 12: .cfi_offset 3, -16 became .cfi_offset 3, -24".
  std::string assembly;
};

class Mutator {
 public:
  Mutator(std::string_view assembly, int word_size);

  // Nothing if the directive and the operation that the dice chose do not fit each other.
  std::optional<Mutant> Roll(Dice& dice) const;

 private:
  struct Directive {
    size_t line;
    std::string function;
  };

  std::optional<size_t> PlaceToMoveTo(size_t line, Dice& dice) const;
  std::optional<std::string> Changed(const std::string& directive, Dice& dice) const;

  std::vector<std::string> lines_;
  std::vector<Directive> directives_;
  std::vector<std::string> saved_registers_;  // As the directives name them.
  int word_size_;
};

}  // namespace truestack::bench
