// `script` on what this machine's kernel records.
#include <gmock/gmock.h>

#include <cstdlib>

#include "absl/strings/str_split.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/test_reading.h"
#include "unwind/process/running_kernel.h"

namespace truestack {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;

class ThisKernel : public testing::Test {
 protected:
  void SetUp() override {
    const auto vdso = OwnVdso();
    if (vdso == nullptr || vdso->arch() != &X86_64()) GTEST_SKIP() << "not an x86_64 machine";
  }

  // Uses no build-ID cache, and lists every binary's ID even if no sample falls in it.
  bool Record(const std::string& program) {
    const std::string command =
        "perf record -q -N --buildid-all -e cpu-clock:u -F 999 -k monotonic --call-graph dwarf "
        "-o " +
        data_ + " " + TestProgram(program);
    return std::system(command.c_str()) == 0;
  }

  std::string data_ = perf::TestPath("real.data");
};

TEST_F(ThisKernel, A32BitProgramUnwindsThroughItsSignalHandler) {
  if (!Record("busy-i686-static")) GTEST_SKIP() << "the kernel refuses perf or 32-bit programs";
  const std::vector<std::string> stacks =
      PrintScript(data_, {.format = ScriptFormat::kFolded, .no_inline = true}).Lines();
  EXPECT_THAT(stacks, Contains(HasSubstr("shop::Handle;shop::Grind")));
  for (const std::string& stack : stacks) {
    if (stack.find("Grind") == std::string::npos) continue;
    EXPECT_THAT(stack, ContainsRegex(
                           ";(main;shop::Work|start_thread;shop::Thread;shop::Work|"
                           "main;shop::Interrupt;.*__kernel_sigreturn;shop::Handle);shop::Grind"));
  }
}

TEST_F(ThisKernel, AddressesAgreeWithPerfScript) {
  if (!Record("busy-x86_64")) GTEST_SKIP() << "the kernel refuses perf";
  const std::string fields = "comm,pid,tid,time,period,event,ip,dso";
  const std::string text = perf::TestPath("perf.txt");
  ASSERT_EQ(
      std::system(("perf script --no-inline -F " + fields + " -i " + data_ + " >" + text).c_str()),
      0);
  ScriptOptions options = WithFields(fields);
  options.no_inline = true;
  const std::vector<std::string> ours = absl::StrSplit(PrintScript(data_, options).text, "\n\n");
  const std::vector<std::string> perfs = absl::StrSplit(ReadWholeFile(text).value(), "\n\n");
  ASSERT_EQ(ours.size(), perfs.size());
  ASSERT_GT(ours.size(), 20);
  size_t same = 0;
  for (size_t index = 0; index < ours.size(); ++index) same += ours[index] == perfs[index];
  // docs/script.md lists why the rest may differ. A third of the samples are in the handler.
  EXPECT_GT(same, ours.size() / 2);
}

}  // namespace
}  // namespace truestack
