#include "unwind/engine/walk/stack_joiner.h"

#include <gtest/gtest.h>

#include "unwind/engine/testing/test_program.h"

namespace truestack {
namespace {

class Joining : public testing::Test {
 protected:
  std::string Walk(const TestSample& sample) { return program_.Walk(sample, &joiner_); }

  StackJoiner joiner_;
  const TestProgram program_{"x86_64", R"(
    .entry
      ff d0  call *%rax
    in_start:
      f4     hlt
    .function outer
      53     push %rbx
      ff d0  call *%rax
    in_outer:
      5b     pop %rbx
      c3     ret
    .function inner
      53     push %rbx
      ff d0  call *%rax
    in_inner:
      ff d0  call *%rax
    later_in_inner:
      5b     pop %rbx
      c3     ret
    .function leaf
      c3     ret
    .map generated //anon
  )"};
  const TestSample whole_ = {
      .pc = "leaf", .registers = "bx=1", .stack = "in_inner 2 in_outer 3 in_start"};
  const TestSample cut_ = {.pc = "leaf", .registers = "bx=9", .stack = "later_in_inner 2 in_outer"};
  const std::string unjoined_ = "leaf, code later_in_inner, code in_outer; end-of-dump";
  const std::string joined_ =
      "leaf, code later_in_inner, code in_outer, joined in_start; outermost";
};

TEST_F(Joining, TakesTheCallersOfACallThatIsStillInProgress) {
  EXPECT_EQ(Walk(cut_), unjoined_);
  Walk(whole_);
  EXPECT_EQ(Walk(cut_), joined_);
  // What was joined serves the next sample too.
  EXPECT_EQ(Walk({.pc = "leaf", .registers = "bx=9", .stack = "later_in_inner"}),
            "leaf, code later_in_inner, joined in_outer, joined in_start; outermost");
}

TEST_F(Joining, NeedsTheSameAddressSpRegistersAndWords) {
  Walk(whole_);
  EXPECT_EQ(Walk({.pc = "leaf", .registers = "bx=1", .stack = "later_in_inner"}),
            "leaf, code later_in_inner; end-of-dump");
  EXPECT_EQ(Walk({.pc = "leaf", .registers = "bx=1 sp=sp-16", .stack = "in_inner"}),
            "leaf, code in_inner; end-of-dump");
  EXPECT_EQ(Walk({.pc = "leaf", .registers = "bx=1", .stack = "later_in_inner 4 in_outer"}),
            unjoined_);
  EXPECT_EQ(Walk({.pc = "leaf", .registers = "bx=1", .stack = "later_in_inner 2 in_outer 4"}),
            unjoined_);
  // None of those has displaced it.
  EXPECT_EQ(Walk(cut_), joined_);
}

TEST_F(Joining, ForgetsACallOnceAWholeStackLacksIt) {
  Walk(whole_);
  Walk({.pc = "leaf", .registers = "sp=sp+32", .stack = "in_start"});
  EXPECT_EQ(Walk(cut_), unjoined_);
}

TEST_F(Joining, KeepsThreadsApart) {
  Walk(whole_);
  TestSample other = cut_;
  other.tid = 2;
  EXPECT_EQ(Walk(other), unjoined_);
}

TEST_F(Joining, DoesNotHideAGap) {
  EXPECT_EQ(
      Walk({.pc = "leaf", .registers = "bp=sp+8", .stack = "generated 0 in_outer 3 in_start"}),
      "leaf, code generated, gap fp in_outer, code in_start; outermost");
  EXPECT_EQ(Walk({.pc = "leaf", .registers = "bp=sp+8", .stack = "generated"}),
            "leaf, code generated; end-of-dump");
}

}  // namespace
}  // namespace truestack
