// What a call does to its caller: whether it returns, and what it changes.
#pragma once

#include <map>

#include "unwind/engine/code/code_reader.h"

namespace truestack {

struct CallEffect {
  bool returns = true;      // False only if it surely does not.
  bool is_trivial = false;  // It is a few instructions in a row, or a private routine.
  int32_t popped = 0;       // What it takes off the stack, above the return address.
  uint64_t kept;            // The registers that it leaves alone.
};

class Callees {
 public:
  explicit Callees(const CodeReader& code) : code_(code) {}

  const CodeReader& code() const { return code_; }

  CallEffect EffectOf(const DecodedInstruction& call) { return EffectOf(call, kDepth); }
  // Any function has this effect, or a milder one.
  CallEffect UsualEffect() const { return {.kept = code_.arch().callee_saved}; }

  // The function that a PLT stub leads to. Empty for any other address.
  std::string_view ImportAt(uint64_t address);

 private:
  class Exploration;

  // How many levels of calls may be looked into. The cache is by depth, so no answer depends on
  // what was asked before.
  static constexpr int kDepth = 3;

  CallEffect EffectOf(const DecodedInstruction& call, int depth);

  const CodeReader& code_;
  std::optional<std::map<uint64_t, std::string_view>> imports_;
  std::map<std::pair<CodeAddress, int>, CallEffect> effects_;
};

}  // namespace truestack
