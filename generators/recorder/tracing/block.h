// A straight run of instructions, which QEMU may execute with one callback for them all.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "generators/recorder/tracing/traced_process.h"

namespace truestack {

// It only repeats what single steps have learned, so it can run only where they have been. One
// thread uses it.
class Block {
 public:
  // What QEMU has translated.
  struct Code {
    uint64_t address;
    size_t hash;

    auto operator<=>(const Code&) const = default;
  };

  explicit Block(std::vector<Code> code) : code_(std::move(code)) {}

  // Whether each instruction has run before, and all but the last do nothing but run on.
  bool IsKnown(TracedProcess& process) { return first_ != nullptr || Learn(process); }
  // The rest is for a block that is known.
  std::span<Instruction* const> instructions() const { return instructions_; }
  Instruction& first() const { return *first_; }
  Instruction& last() const { return *last_; }

  // A counter that stands for each instruction's site. Null unless all have been sampled.
  Counter* RunsUnder(TracedProcess& process, uint64_t return_address) {
    for (const Caller& caller : recent_) {
      if (caller.return_address == return_address) return caller.runs;
    }
    return FindRuns(process, return_address);
  }

  // Set to 1 as the block starts. QEMU takes 1 off as its last instruction does, so a fault before
  // that shows.
  uint64_t unfinished = 0;

 private:
  struct Caller {
    uint64_t return_address = UINT64_MAX;
    Counter* runs = nullptr;
  };

  [[gnu::noinline]] bool Learn(TracedProcess& process);
  [[gnu::noinline]] Counter* FindRuns(TracedProcess& process, uint64_t return_address);

  Instruction* first_ = nullptr;
  Instruction* last_ = nullptr;
  std::array<Caller, 3> recent_;
  std::vector<Instruction*> instructions_;
  std::unordered_map<uint64_t, Counter*> runs_;  // By return address.
  std::vector<Code> code_;
};

}  // namespace truestack
