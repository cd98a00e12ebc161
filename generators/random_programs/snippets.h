// The pieces of C that random programs are made of.
//
// Each reads and updates `unsigned x`, and is defined for every value of it. It may hold these:
//   @CALL    an expression of x, which is usually a call
//   @TARGET  a function from unsigned to unsigned
//   @FN      attributes for a function that is never inlined
//   @ID      a prefix for names, unique to this use of the snippet
//   @BYTES   a size up to the snippet's `bytes`, the same throughout this use
//   @ALIGN   a large alignment
//   @K       a constant
#pragma once

#include <span>
#include <string_view>

namespace truestack {

struct Snippet {
  std::string_view statement;
  std::string_view helpers;  // Goes before the function that holds the statement.
  int repeats = 1;           // The most times that one of its calls can run.
  int bytes = 0;             // The most stack that it needs, beyond an ordinary frame.
};

// What every program starts with.
std::string_view Preamble();

std::span<const Snippet> Statements();
// Those that end a function.
std::span<const Snippet> Endings();
// Each may follow `static`, with any compiler and architecture.
std::span<const std::string_view> Attributes();

}  // namespace truestack
