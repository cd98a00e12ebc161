// `script` on what this machine's kernel records.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/io/regular_file.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"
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
    if (std::system(("perf record -q -N -e cpu-clock:u -o " + data_ + " true").c_str()) != 0)
      GTEST_SKIP() << "the kernel refuses perf";
  }

  // Uses no build-ID cache, and lists every binary's ID even if no sample falls in it. Some
  // kernels refuse an ordinary user the kernel's callchain even for an event of user space.
  bool Record(const std::string& program) {
    const std::string command =
        "perf record -q -N --buildid-all -e cpu-clock:u -F 999 -k monotonic --call-graph dwarf "
        "--user-callchains -o " +
        data_ + " " + TestProgram(program);
    return std::system(command.c_str()) == 0;
  }

  std::string data_ = perf::TestPath("real.data");
};

TEST_F(ThisKernel, A32BitProgramUnwindsThroughItsSignalHandler) {
  if (std::system(TestProgram("busy-i686-static").c_str()) != 0)
    GTEST_SKIP() << "the kernel refuses 32-bit programs";
  ASSERT_TRUE(Record("busy-i686-static"));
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

// perf takes a signal's trampoline for a return address. It follows the heading, Grind and Handle.
std::string WithTrampolineMinusOne(const std::string& sample) {
  std::vector<std::string> lines = absl::StrSplit(sample, '\n');
  std::string& line = lines.at(3);
  constexpr size_t kEndOfAddress = 17;
  line.replace(0, kEndOfAddress, fmt::format("\t{:16x}", std::stoull(line, nullptr, 16) - 1));
  return absl::StrJoin(lines, "\n");
}

TEST_F(ThisKernel, AddressesAgreeWithPerfScript) {
  ASSERT_TRUE(Record("busy-x86_64"));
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
  const std::vector<std::string> named =
      PrintScript(data_, {.format = ScriptFormat::kJsonLines, .no_inline = true}).Lines();
  size_t plain = 0;
  size_t in_handler = 0;
  // docs/script.md lists why samples elsewhere, such as in start-up code, may differ.
  for (size_t index = 0; index < named.size(); ++index) {
    if (named[index].find("shop::Grind") == std::string::npos) continue;
    const bool is_in_handler = named[index].find("shop::Handle") != std::string::npos;
    ++(is_in_handler ? in_handler : plain);
    EXPECT_EQ(is_in_handler ? WithTrampolineMinusOne(ours[index]) : ours[index], perfs[index]);
  }
  EXPECT_GT(plain, 10);
  EXPECT_GT(in_handler, 5);
}

TEST_F(ThisKernel, TimesAndDataAddressesAgreeWithPerfScript) {
  ASSERT_EQ(std::system(("perf record -q -N -d --timestamp-boundary -e page-faults:u -c 1 -o " +
                         data_ + " " + TestProgram("busy-x86_64"))
                            .c_str()),
            0);
  const std::string text = perf::TestPath("perf.txt");
  const std::string fields = "tid,time,event,addr";
  for (const std::string times : {"0,", "50%", "0%-1%,10%-100%"}) {
    ASSERT_EQ(
        std::system(fmt::format("perf script -F {} --time {} -i {} >{}", fields, times, data_, text)
                        .c_str()),
        0);
    ScriptOptions options = WithFields(fields);
    options.filter = SampleFilter::Parse({.times = times}).value();
    const std::string ours = PrintScript(data_, options).text;
    EXPECT_THAT(ours, ContainsRegex("page-faults:u: +[0-9a-f]{8,}\n"));
    EXPECT_EQ(ours, ReadWholeFile(text).value()) << times;
  }
}

TEST_F(ThisKernel, AProgramWithNoBuildIdIsRefusedOnceItIsReplaced) {
  const std::string program = perf::TestPath("program");
  std::filesystem::copy_file(TestProgram("busy-linked-no-id"), program);
  ASSERT_EQ(std::system(("perf record -q -N -e cpu-clock:u -o " + data_ + " " + program).c_str()),
            0);
  EXPECT_THAT(PrintInfo(data_, InfoFormat::kText).text, HasSubstr("unverified  " + program));
  std::filesystem::remove(program);
  std::filesystem::copy_file(TestProgram("busy-linked-no-id"), program);
  EXPECT_THAT(PrintInfo(data_, InfoFormat::kText).text, HasSubstr("refused     " + program));
  EXPECT_THAT(PrintInfo(data_, InfoFormat::kText, {.search = {.symfs = {"/"}}}).text,
              HasSubstr("unverified  " + program));
}

}  // namespace
}  // namespace truestack
