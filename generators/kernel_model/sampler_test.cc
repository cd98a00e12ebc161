#include "generators/kernel_model/sampler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "generators/kernel_model/capture.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kStack = 0x1000;
constexpr uint64_t kPc = 0x77;

// SP is kStack, and a register other than SP and the frame pointer holds 100 plus its GDB number.
class FakeMachine final : public Machine {
 public:
  FakeMachine(const Architecture& arch, uint64_t fp, const std::vector<uint64_t>& stack)
      : Machine(arch), fp_(fp) {
    for (const uint64_t word : stack) memory_.Word(arch.word_size, word);
  }

  uint64_t ReadRegister(int number) const override {
    if (number == arch().DwarfRegister(arch().sp).gdb) return kStack;
    return number == arch().DwarfRegister(arch().fp).gdb ? fp_ : 100 + number;
  }

  Bytes Memory(uint64_t address, uint64_t size) const override {
    ByteReader at = ByteReader(memory_.bytes()).At(address - kStack);
    return at.Take(std::min<uint64_t>(size, at.remaining()));
  }

 private:
  uint64_t fp_;
  ByteWriter memory_;
};

// The callchain and the registers.
std::pair<std::vector<uint64_t>, std::vector<uint64_t>> Sample(const FakeMachine& machine,
                                                               const CaptureFlags& flags) {
  const Target& target = TargetOf(machine.arch());
  const Target& kernel = KernelOf(target, flags.as_64_bit_kernel);
  const perf::Event event = EventOfCapture(flags, kernel).value();
  Sampler sampler(target, kernel, event);
  const perf::Sample sample = sampler.Take(machine, kPc);
  const auto copy = [](const perf::Words& words) {
    std::vector<uint64_t> values(words.size());
    for (size_t i = 0; i < words.size(); ++i) values[i] = words[i];
    return values;
  };
  return {copy(sample.callchain), copy(sample.registers)};
}

std::vector<uint64_t> Chain(const FakeMachine& machine) {
  return Sample(machine, {.call_graph = "fp"}).first;
}

TEST(Sampler, Aarch64StripsSignaturesAndStopsWhereTheChainDoesNotRise) {
  const FakeMachine machine(Aarch64(), kStack, {kStack + 16, 0x007f00000000000a, kStack, 0xb});
  EXPECT_THAT(Chain(machine), ElementsAre(perf::kContextUser, kPc, 0xa, 0xb));
}

TEST(Sampler, X86FollowsALoopToTheDepthLimit) {
  EXPECT_EQ(Chain(FakeMachine(X86_64(), kStack, {kStack, 0xa})).size(), 1 + 127);
}

TEST(Sampler, Armv7ReadsApcsRecordsAndKeepsTheThumbBit) {
  const FakeMachine machine(Armv7(), kStack + 12, {kStack + 28, 0, 0xb, 0, 0, 0, 0xc, 0});
  EXPECT_THAT(Chain(machine), ElementsAre(perf::kContextUser, kPc, 0xb, 0xc));
}

TEST(Sampler, Riscv64PutsLrInPlaceOfTheFirstReturnAddress) {
  const FakeMachine machine(*ArchitectureNamed("riscv64"), kStack + 16,
                            {kStack + 32, 0xa, kStack + 48, 0xb, kStack, 0});
  EXPECT_THAT(Chain(machine), ElementsAre(perf::kContextUser, kPc, 101, 0xb));
}

TEST(Sampler, S390xWritesOnlyTheMarker) {
  EXPECT_THAT(Chain(FakeMachine(*ArchitectureNamed("s390x"), kStack, {0xa})),
              ElementsAre(perf::kContextUser));
}

TEST(Sampler, Arm64GivesA32BitTasksLrInItsOwnSlotToo) {
  const CaptureFlags flags = {
      .call_graph = "fp", .user_registers = "x14,x20,pc", .as_64_bit_kernel = true};
  EXPECT_THAT(Sample(FakeMachine(Armv7(), 0, {}), flags).second, ElementsAre(114, 0, 114, kPc));
}

uint64_t Mask(const Architecture& arch, const CaptureFlags& flags) {
  return EventOfCapture(flags, TargetOf(arch)).value().user_registers;
}

TEST(Capture, HasTheMasksThatPerfRecords) {
  EXPECT_EQ(Mask(Aarch64(), {}), 0x1ffffffff);
  EXPECT_EQ(Mask(Armv7(), {}), 0xffff);
  EXPECT_EQ(Mask(X86_64(), {}), 0xff0fff);
  EXPECT_EQ(Mask(I686(), {}), 0xffff);
  EXPECT_EQ(Mask(Aarch64(), {.call_graph = "fp"}), 0x40000000);
  EXPECT_EQ(Mask(Aarch64(), {.call_graph = "fp", .user_registers = "none"}), 0);
  EXPECT_EQ(Mask(X86_64(), {.user_registers = "BP"}), 0x1c0);
  EXPECT_EQ(Mask(Armv7(), {.call_graph = "fp", .user_registers = "r11, lr"}), 0x4800);
}

TEST(Capture, NamesWhatIsWrong) {
  for (const char* call_graph : {"lbr", "dwarf,0", "dwarf,65529", "dwarf,8k", ""}) {
    EXPECT_THAT(
        std::string(
            EventOfCapture({.call_graph = call_graph}, TargetOf(I686())).status().message()),
        HasSubstr("--call-graph"));
  }
  EXPECT_THAT(
      std::string(EventOfCapture({.user_registers = "lr"}, TargetOf(I686())).status().message()),
      HasSubstr("no register 'lr'"));
}

TEST(Target, KnowsTheX86CallsThatOnlyPushThePc) {
  const auto only_pushes = [](std::string_view next, uint64_t skipped) {
    return TargetOf(I686()).only_pushes_pc(AsBytes(next), skipped);
  };
  EXPECT_TRUE(only_pushes("\x5b\x81\xc3", 0)) << "pop %ebx";
  EXPECT_TRUE(only_pushes("\x81\x04\x24", 0)) << "addl $N, (%esp)";
  EXPECT_FALSE(only_pushes("\x55\x89\xe5", 0)) << "the next function";
  EXPECT_FALSE(only_pushes("\x5b\x81\xc3", 64));
  EXPECT_TRUE(only_pushes("\xf3\x90\x0f\xae\xe8\xeb\xf9", 7)) << "a retpoline";
  EXPECT_FALSE(only_pushes("\xf3\x90\xeb\xf7", 7)) << "a loop that calls, and pauses";
}

TEST(Target, KnowsTheCallsOfRiscvThatLinkThroughT0) {
  const auto has_own_link = [](uint32_t word) {
    return TargetOf(*ArchitectureNamed("riscv64"))
        .has_own_link(ByteReader(ByteWriter().U32(word).bytes()));
  };
  EXPECT_TRUE(has_own_link(0x008002ef)) << "jal t0";
  EXPECT_TRUE(has_own_link(0x000302e7)) << "jalr t0, t1";
  EXPECT_FALSE(has_own_link(0x008000ef)) << "jal ra";
  EXPECT_FALSE(has_own_link(0x00028067)) << "jr t0";
}

}  // namespace
}  // namespace truestack
