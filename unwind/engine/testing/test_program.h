// Asks the engine about a few instructions, given as a listing (see listing.h):
//
//   ExpectRules("x86_64", R"(
//     .function f
//       53     push %rbx
//       => code: cfa = sp+16, ra = [cfa-8], bx = [cfa-16]
//       ff d0  call *%rax
//       links return => inherited, cfa = sp+16
//   )");
//
// With no question before the arrow, the answer is the rule for a sample of the next instruction.
// A question is any of these words:
//
//   return        The address is a return address, not a sampled PC.
//   checked       The rule of a walk that checks tables against their functions.
//   links         What the frame pointer and LR hold, in place of the rule.
//   why           The names from evidence.h that the rule or the links rest on. It comes first.
//   methods=LIST  As for --methods, but joined by +.
//   no-decoder    With EngineOptions::reads_code off, as for the `tables` unwinder.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "unwind/engine/testing/listing.h"

namespace truestack {

class StackJoiner;

// A value is a number, a label, or `sp`, and may have +N or -N after it. VALUE*N is N of them.
struct TestSample {
  std::string pc;         // Empty for a kernel thread.
  std::string registers;  // Such as "bp=sp+16 ax=0". The PC and SP come with these or a stack.
  std::string stack;      // Its words, from SP up.
  std::string chain;      // What follows the PC in the kernel's chain, if there is no stack.
  std::string kernel;     // The kernel's own frames.
  int max_stack = 0;
  int tid = 1;
  enum { kTimer, kUprobe, kBranchStack, kUnwoundByPerf } event = {};
  bool knows_architecture = true;
  std::string options;  // methods=LIST and no-decoder, as in a question.
  std::string why;      // If set, the names that its steps must rest on, all together.
};

// Its file is mapped at the addresses that it was linked at.
class TestProgram {
 public:
  // Checks each answer that the listing gives.
  TestProgram(std::string_view arch, std::string_view listing, Symbols symbols = Symbols::kKept);
  ~TestProgram();

  // The answer to a question about the address that is the value `where`.
  std::string Ask(std::string_view where, std::string_view question = "") const;

  // Each frame's method and label, then the stop: "leaf, cfi in_main, gap fp in_start; outermost".
  // "at" marks a caller whose address is no return address. Fails the test unless the quick walk
  // and the one that reports its steps agree. A `joiner` sees the stack first.
  std::string Walk(const TestSample& sample, StackJoiner* joiner = nullptr) const;

 private:
  class Process;

  std::unique_ptr<Process> process_;
};

void ExpectRules(std::string_view arch, std::string_view listing);
// The answers must hold without the symbols too.
void ExpectRulesEvenIfStripped(std::string_view arch, std::string_view listing);

}  // namespace truestack
