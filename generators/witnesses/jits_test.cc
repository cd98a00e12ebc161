// The truth in LuaJIT and node, against what other walkers find in the same process.
#include <gtest/gtest.h>

#include <map>

#include "generators/witnesses/witnesses.h"
#include "unwind/io/text_file.h"

namespace truestack {
namespace {

class Jit : public testing::TestWithParam<std::string> {
 protected:
  GuestOptions Command(const std::string& program, std::vector<std::string> arguments) const {
    const std::string sysroot = RuntimesOf(GetParam());
    arguments.insert(arguments.begin(), sysroot + "/usr/bin/" + program);
    arguments.push_back(report_);
    return {.command = arguments, .sysroots = {sysroot}};
  }

  const std::string report_ = testing::TempDir() + "report";
};

using LuaJit = Jit;
using Node = Jit;

TEST_P(LuaJit, TheTruthIsWhatLibgccFindsInTheTables) {
  const auto run = RecordProbes(Command("luajit", {"generators/witnesses/backtraces.lua"}),
                                {.module = "libc.so", .functions = {"__backtrace"}});
  ASSERT_TRUE(run.ok()) << run.status();
  std::vector<Chain> truths;
  for (const TrueStack& truth : run->probes) {
    EXPECT_TRUE(truth.sure);
    const Chain chain = AddressesOf(truth);
    truths.emplace_back(chain.begin() + 1, chain.end());
  }
  EXPECT_EQ(truths.size(), GetParam() == "i686" ? 6U : 7U);
  EXPECT_EQ(truths, ReadOwnReport(report_));
}

// Each frame of JavaScript is a call that the interpreter has made from one place.
size_t CountOfCommonest(const Chain& chain) {
  std::map<uint64_t, size_t> counts;
  size_t most = 0;
  for (const uint64_t address : chain) most = std::max(most, ++counts[address]);
  return most;
}

TEST_P(Node, TheTruthHasEachFrameThatV8Finds) {
  const Probes probes = {.module = "libc.so",
                         .functions = {"getuid", "geteuid", "getgid", "getegid"},
                         .at_every_call = false};
  const auto run = RecordProbes(
      Command("node", {"--no-sparkplug", "--no-opt", "generators/witnesses/frames.js"}), probes);
  ASSERT_TRUE(run.ok()) << run.status();
  // The earlier calls are those of its start-up.
  ASSERT_GE(run->probes.size(), probes.functions.size());
  const std::span truths = std::span(run->probes).last(probes.functions.size());
  std::vector<std::string> counts;
  for (const TrueStack& truth : truths) {
    EXPECT_TRUE(truth.sure);
    counts.push_back(std::to_string(CountOfCommonest(AddressesOf(truth))));
  }
  // On aarch64 a function that has caught an exception calls from another place. The last stack has
  // the native frames of the first.
  counts.back() = std::to_string(CountOfCommonest(AddressesOf(truths.front())) +
                                 truths.back().frames.size() - truths.front().frames.size());
  EXPECT_EQ(counts, ReadLines(report_).value());
}

const auto kByArchitecture = [](const auto& test) { return test.param; };

// On armv7, LuaJIT has no tables that backtrace() can follow.
INSTANTIATE_TEST_SUITE_P(Runtimes, LuaJit, testing::Values("x86_64", "i686", "aarch64"),
                         kByArchitecture);
INSTANTIATE_TEST_SUITE_P(Runtimes, Node, testing::Values("x86_64", "aarch64"), kByArchitecture);

}  // namespace
}  // namespace truestack
