// The recorder moves QEMU's signal frames on x86, and must move nothing of the program's own.
#include <gtest/gtest.h>

#include <array>
#include <map>

#include "generators/kernel_model/target.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

// Its memory is the first 16 KiB.
class FakeCpu final : public Cpu {
 public:
  using Cpu::Cpu;

  uint64_t ReadRegister(int gdb_number) const override { return registers_[gdb_number]; }
  void WriteRegister(int gdb_number, uint64_t value) override { registers_[gdb_number] = value; }
  Bytes Memory(uint64_t address, uint64_t size) const override {
    return AsBytes(std::string_view(memory_).substr(address, size));
  }
  void WriteMemory(uint64_t address, Bytes bytes) override {
    memory_.replace(address, bytes.size(), AsText(bytes));
  }
  void Store(uint64_t address, uint64_t value) {
    WriteMemory(address, ByteWriter().Word(arch().word_size, value).bytes());
  }

 private:
  std::array<uint64_t, 16> registers_{};
  std::string memory_ = std::string(0x4000, '\0');
};

// The places are from the frame's start.
struct SignalFrame {
  const char* arch;
  int sp_register;
  uint64_t size;
  uint64_t saved_sp;
  uint64_t state_pointer;
  std::map<uint64_t, uint64_t> segments;
};

TEST(X86SignalFrames, OnlyAFrameOfQemusIsMoved) {
  constexpr uint64_t kHandlers = 0x1000;
  constexpr uint64_t kInterrupted = 0x2000;
  for (const SignalFrame& frame :
       {SignalFrame{"x86_64", 7, 448, 168, 232, {{192, 0x2b'0000'0000'0033}}},
        SignalFrame{"i686", 4, 272, 192, 240, {{224, 0x23}, {236, 0x2b}}},
        SignalFrame{"i686", 4, 736, 36, 84, {{68, 0x23}, {80, 0x2b}}}}) {
    for (const bool is_nested : {false, true}) {
      const Architecture& arch = *ArchitectureNamed(frame.arch);
      const uint64_t word = arch.word_size;
      FakeCpu cpu(arch);
      cpu.WriteRegister(frame.sp_register, kHandlers);
      cpu.Store(kHandlers + frame.saved_sp, kInterrupted);
      for (const uint64_t start : {kHandlers, kInterrupted}) {
        cpu.Store(start + frame.state_pointer, start + frame.size);
        if (start == kInterrupted && !is_nested) continue;
        for (const auto& [place, value] : frame.segments) cpu.Store(start + place, value);
      }
      TargetOf(arch).mend_signal_frame(cpu);
      EXPECT_EQ(cpu.ReadRegister(frame.sp_register), kHandlers - word) << frame.size;
      EXPECT_EQ(cpu.ReadWord(kHandlers - word + frame.saved_sp),
                is_nested ? kInterrupted - word : kInterrupted)
          << frame.size;
    }
  }
}

}  // namespace
}  // namespace truestack
