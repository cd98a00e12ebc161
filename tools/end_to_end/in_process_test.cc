// Grades unwinders that run inside the process, as a user would.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class InProcess : public testing::Test, protected Scratch {
 protected:
  using Json = nlohmann::json;
  using Scratch::Run;

  // `leaf` adds to a global number, which is 1000 while it runs.
  InProcess() {
    std::ofstream(PathOf("program.c")) << R"(
        int number;
        void leaf(void) { number += 1; }
        int main(void) { char room[20000]; number = 1000; leaf(); return room[0] & 0; })";
    // The second has no C library, and so only a few sites. Its table has no index.
    Output(R"(x86_64-linux-gnu-gcc -O0 program.c -o program &&
        printf '_start: .globl _start; call main; xor %%edi, %%edi; mov $60, %%eax; syscall\n' > start.s &&
        echo '.section .eh_frame, "a", @progbits; .long 0' > end.s &&
        x86_64-linux-gnu-gcc -O0 -static -nostdlib -z noexecstack program.c start.s end.s -o static)");
  }

  // `body` is that of truestack_unwind(), which first puts the PC in.
  void BuildUnwinder(const std::string& body) const {
    std::ofstream(PathOf("own.c")) << R"(
        #define _GNU_SOURCE
        #include <execinfo.h>
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include "truestack_unwinder.h"
        void truestack_unwind(void* context, struct truestack_stack* stack) {
          greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
          stack->addresses[stack->size++] = stack->pc;)"
                                   << body << "}\n";
    Output(R"sh(at() { echo 0x$(x86_64-linux-gnu-nm static | sed -n "s/ . $1\$//p"); }
        x86_64-linux-gnu-gcc -w -shared -fPIC -I"$DATA"/golden/check/peers/in_process own.c \
            -DLEAF=$(at leaf) -DNUMBER="(*(int*)$(at number))" -o own.so)sh");
  }

  Json Check(const std::string& words) const {
    return Json::parse(Output("truestack check --json " + words))["unwinders"];
  }

  static Json InProgram(const Json& unwinder) { return unwinder["modules"].at(PathIn(unwinder)); }
  static std::string PathIn(const Json& unwinder) {
    for (const auto& [path, tally] : unwinder["modules"].items()) {
      if (path.ends_with("/program")) return path;
    }
    return "";
  }
};

TEST_F(InProcess, LibgccHasTheWholeProcessWhateverTheCapture) {
  const Json plain = Check("--unwinder libgcc,tables --call-graph dwarf,65528 -- ./program");
  EXPECT_EQ(plain["libgcc"]["capture"], "process");
  EXPECT_EQ(plain["libgcc"]["version"], "12.2.0");
  EXPECT_GT(InProgram(plain["libgcc"])["exact"], 25);
  EXPECT_EQ(InProgram(plain["libgcc"])["exact"], InProgram(plain["tables"])["exact"]);
  // perf is graded later, from a file.
  const Json mixed = Check("--unwinder perf,libgcc,engine --call-graph fp -- ./program");
  EXPECT_EQ(InProgram(mixed["libgcc"]), InProgram(plain["libgcc"]));
  EXPECT_EQ(mixed["perf"]["capture"], "fp");
}

TEST_F(InProcess, AStoredSampleThatIsTooShortIsCutAndNeverWrong) {
  Output("truestack record --call-graph dwarf,65528 -o long -- ./static");
  Output("truestack record --call-graph dwarf,1000 -o short -- ./static");
  const Json live = Check("--unwinder libgcc -- ./static")["libgcc"];
  // At the `ret` of `leaf`, its table reads the red zone, which no capture has.
  EXPECT_EQ(Check("--unwinder libgcc -i long")["libgcc"]["exact"], live["exact"].get<int>() - 1);
  const Json cut = Check("--unwinder libgcc -i short")["libgcc"];
  EXPECT_LT(cut["exact"], live["exact"]);
  EXPECT_LE(cut["wrong"], live["wrong"]);
  EXPECT_LE(cut["crashes"], live["crashes"]);
  Output(
      "truestack script -i long -F ip,sym --max-stack 1 | grep '^\t' | grep -n ' leaf' > lines;"
      "truestack repro -i long --sample $(($(sed -n '3s/:.*//p' lines) - 1)) -o leaf.repro");
  EXPECT_EQ(Check("--unwinder libgcc -i leaf.repro")["libgcc"]["exact"], 1);
}

TEST_F(InProcess, AnUnwinderReadsTheDataAndTheRedZoneAsTheyAreNow) {
  // At its `ret`, the frame pointer that `leaf` has popped is still just below SP.
  BuildUnwinder(R"(
      puts("it may print");
      const int is_at_ret = stack->pc - LEAF < 32 && *(unsigned char*)stack->pc == 0xc3;
      if (stack->pc == LEAF && NUMBER == 1000) abort();
      if (is_at_ret && NUMBER == 1001 && ((greg_t*)registers[REG_RSP])[-1] == registers[REG_RBP])
        exit(7);)");
  for (const char* recorder : {"plugin", "stub"}) {
    EXPECT_THAT(Output(std::string("truestack check --unwinder lib:own.so --recorder ") + recorder +
                       " -- ./static"),
                AllOf(HasSubstr("it crashed at 2 samples and hung at 0"),
                      ContainsRegex("is wrong at leaf\\+0x0: push[^$]*it crashed with signal 6"),
                      HasSubstr("it exited with status 7")))
        << recorder;
  }
}

TEST_F(InProcess, AnUnwinderThatAsksTheKernelFirstIsToldWhatTheProcessHas) {
  BuildUnwinder(R"(
      if (stack->pc != LEAF) return;
      unsigned char residence;
      if (mincore((void*)((uintptr_t)&NUMBER & -4096), 1, &residence) != 0) abort();
      if (msync((void*)0x100000, 1, MS_ASYNC) == 0) abort();
      exit(7);)");
  EXPECT_THAT(Output("truestack check --unwinder lib:own.so -- ./static"),
              HasSubstr("it exited with status 7"));
}

TEST_F(InProcess, AReadPastTheEndOfAMappedFileCrashesTheUnwinderAndNotTheGuest) {
  std::ofstream(PathOf("program.c")) << R"c(
      int number;
      void leaf(void) {}
      int main(void) {
        __asm__("mov $2, %eax; lea 1f, %rdi; xor %esi, %esi; syscall; mov %rax, %r8;"  // open
                "mov $9, %eax; mov $0x10000000, %edi; mov $8192, %esi; mov $1, %edx;"
                "mov $0x12, %r10d; xor %r9d, %r9d; syscall;"  // mmap
                ".pushsection .rodata; 1: .asciz \"start.s\"; .popsection");
        leaf();
        return 0;
      })c";
  Output("x86_64-linux-gnu-gcc -static -nostdlib -z noexecstack program.c start.s end.s -o static");
  BuildUnwinder("if (stack->pc == LEAF && *(char*)0x10000000 == '_') *(volatile char*)0x10001000;");
  EXPECT_THAT(Output("truestack check --unwinder lib:own.so -- ./static"),
              HasSubstr("(Segmentation fault) at 0x10001000"));
}

TEST_F(InProcess, ACrashOrAHangCostsOneSampleAndFailsABaseline) {
  const std::string by_libc = "stack->size = backtrace((void**)stack->addresses, 64);";
  BuildUnwinder(by_libc);
  const Json good = Check("--unwinder lib:./own.so --write-baseline good -- ./static");
  BuildUnwinder(by_libc + R"(
      sigset_t all;
      sigfillset(&all);
      sigprocmask(SIG_BLOCK, &all, 0);
      if (stack->pc == LEAF) *(volatile int*)8 = 0;
      while (stack->pc == LEAF + 1) continue;)");
  const std::string check = "--unwinder lib:./own.so --peer-timeout 1 ";
  const CommandResult run = Run("truestack check --json --junit junit --html page " + check +
                                "--baseline good -- ./static");
  EXPECT_EQ(run.exit_code, 1);
  const Json bad = Json::parse(run.output)["unwinders"]["lib:./own.so"];
  EXPECT_EQ(good["lib:./own.so"]["exact"], 20);
  EXPECT_EQ(bad["crashes"], 1);
  EXPECT_EQ(bad["hangs"], 1);
  EXPECT_EQ(bad["exact"].get<int>(), good["lib:./own.so"]["exact"].get<int>() - 2);
  EXPECT_THAT(Output("cat junit"), HasSubstr(R"(name="leaf" time="0"><failure)"));
}

TEST_F(InProcess, WhatIsMissingIsNamed) {
  Output("echo 'int other;' | x86_64-linux-gnu-gcc -shared -x c - -o other.so");
  const CommandResult run = Run(
      "XDG_CACHE_HOME=$PWD truestack check --unwinder absl,lib:other.so,lib:absent.so -- ./static");
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_THAT(run.output, AllOf(HasSubstr("run `truestack fetch-peers x86_64`"),
                                HasSubstr("it must export truestack_unwind"),
                                HasSubstr("absent.so: No such file")));
  EXPECT_THAT(Run("truestack check --unwinder lib:other.so -- " + GuestFor("aarch64")).output,
              HasSubstr("other.so is not built for aarch64"));
}

// Its keys are random, and the runner must have the same.
TEST_F(InProcess, SignedReturnAddressesAreAuthenticated) {
  const Json libgcc =
      Check(R"(--unwinder libgcc -- "$DATA"/fixtures/signed_returns.aarch64.O2-fp-pac)");
  for (const auto& [path, tally] : libgcc["libgcc"]["modules"].items()) {
    if (!path.ends_with("-pac")) continue;
    EXPECT_GT(tally["exact"], 5 * tally["wrong"].get<int>() + 5);
    return;
  }
  FAIL() << libgcc;
}

}  // namespace
}  // namespace truestack
