#include "unwind/arch/decoder.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <sstream>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

// Such as "store 29 31 -16; add 31 31 -16", with the flow, targets and clobbers after.
std::string Effects(const Architecture& arch, Bytes code, bool thumb = false) {
  constexpr std::array kOperations = {"add",   "add-reg", "sub-reg", "const",
                                      "align", "load",    "store",   "push-mem"};
  constexpr std::array kFlows = {"", "jump", "branch", "call", "indirect", "return", "trap"};
  const std::optional<DecodedInstruction> decoded =
      MakeDecoder(arch)->Decode({0x1000, thumb}, code);
  if (!decoded) return "none";
  std::ostringstream text;
  for (const Operation& op : decoded->operations) {
    text << kOperations[op.kind] << " " << op.reg << " " << op.base << " " << op.offset << "; ";
  }
  text << kFlows[static_cast<int>(decoded->flow)] << std::hex;
  for (const CodeAddress& target : decoded->targets)
    text << " " << target.address << (target.thumb ? "t" : "");
  if (decoded->clobbered != 0) text << "clobbers " << decoded->clobbered;
  return text.str();
}

std::string A64(uint32_t word) { return Effects(Aarch64(), ByteWriter().U32(word).bytes()); }
std::string Arm(uint32_t word) { return Effects(Armv7(), ByteWriter().U32(word).bytes()); }
std::string Thumb(std::string_view code) { return Effects(Armv7(), AsBytes(code), true); }

TEST(Decoder, Aarch64) {
  EXPECT_EQ(A64(0xa9bf7bfd),
            "store 29 31 -16; store 30 31 -8; add 31 31 -16; ");  // stp x29, x30, [sp, #-16]!
  EXPECT_EQ(A64(0xa8c17bfd),
            "load 29 31 0; load 30 31 8; add 31 31 16; ");  // ldp x29, x30, [sp], #16
  EXPECT_EQ(A64(0x910003fd), "add 29 31 0; ");              // mov x29, sp
  EXPECT_EQ(A64(0xcb2c63ff), "sub-reg 31 31 12; ");         // sub sp, sp, x12
  EXPECT_EQ(A64(0x97ffffff), "call ffc");                   // bl .-4
  EXPECT_EQ(A64(0xd65f0bff), "add 32 30 0; return");        // retaa
  EXPECT_EQ(A64(0xd503233f), "");                           // paciasp
  EXPECT_EQ(A64(0xeb0103df), "");                           // cmp x30, x1
  EXPECT_EQ(A64(0xf820003e), "clobbers 40000000");          // ldadd x0, x30, [x1]
  EXPECT_EQ(A64(0x9e66001d), "clobbers 20000000");          // fmov x29, d0
  EXPECT_EQ(A64(0x9e67001d), "");                           // fmov d29, x0
  EXPECT_EQ(A64(0x043f57ff), "clobbers 80000000");          // addvl sp, sp, #-1
}

TEST(Decoder, Armv7) {
  EXPECT_EQ(Arm(0xe92d4010), "store 4 13 -8; store 14 13 -4; add 13 13 -8; ");  // push {r4, lr}
  EXPECT_EQ(Arm(0xe49df004), "load 15 13 0; add 13 13 4; return");              // pop {pc}
  EXPECT_EQ(Arm(0xe89da800),
            "load 11 13 0; load 15 13 8; load 13 13 4; return");        // ldm sp, {fp, sp, pc}
  EXPECT_EQ(Arm(0xfa000000), "call 1008t");                             // blx .+8
  EXPECT_EQ(Thumb("\x2d\xed\x04\x8b"), "add 13 13 -16; ");              // vpush {d8-d9}
  EXPECT_EQ(Thumb("\x5d\xf8\x04\xeb"), "load 14 13 0; add 13 13 4; ");  // ldr lr, [sp], #4
  EXPECT_EQ(Thumb("\x18\x47\x00\x00"sv), "add 15 3 0; indirect");       // bx r3
  EXPECT_EQ(Thumb("\xdf\xe8\x00\xf0\x02\x03\x05\x00"sv), "jump 1008t 100at 100et");  // tbb [pc, r0]
}

TEST(Decoder, Riscv64) {
  const auto effects = [](uint64_t code) {
    return Effects(*ArchitectureNamed("riscv64"), ByteWriter().U64(code).bytes());
  };
  EXPECT_EQ(effects(0x7171), "add 2 2 -176; ");       // c.addi16sp -176
  EXPECT_EQ(effects(0xf506), "store 1 2 168; ");      // c.sdsp ra, 168
  EXPECT_EQ(effects(0x70aa), "load 1 2 168; ");       // c.ldsp ra, 168
  EXPECT_EQ(effects(0x1900), "add 8 2 176; ");        // c.addi4spn s0, 176
  EXPECT_EQ(effects(0x72ed), "const 5 -1 -20480; ");  // c.lui t0, 0xffffb
  EXPECT_EQ(effects(0x9116), "add-reg 2 2 5; ");      // c.add sp, t0
  EXPECT_EQ(effects(0x8082), "add 32 1 0; return");   // c.jr ra
  EXPECT_EQ(effects(0x9782), "call");                 // c.jalr a5
  EXPECT_EQ(effects(0xbff5), "jump ffc");             // c.j .-4
  EXPECT_EQ(effects(0x2401), "clobbers 100");         // c.addiw s0, 0
  EXPECT_EQ(effects(0x0000), "trap");
  EXPECT_EQ(effects(0x5e113c23), "store 1 2 1528; ");                  // sd ra, 1528(sp)
  EXPECT_EQ(effects(0xffdff0ef), "call ffc");                          // jal .-4
  EXPECT_EQ(effects(0xff0080e7'00001097), "call 1ff0");                // auipc ra, 1; jalr -16(ra)
  EXPECT_EQ(effects(0x000e0367), "add 32 28 0; indirectclobbers 40");  // jalr t1, t3
  EXPECT_EQ(effects(0xe2000453), "clobbers 100");                      // fmv.x.d s0, ft0
  EXPECT_EQ(effects(0xf2000453), "");                                  // fmv.d.x fs0, zero
}

TEST(Decoder, X86) {
  EXPECT_EQ(Effects(X86_64(), AsBytes("\x55")), "store 6 7 -8; add 7 7 -8; ");          // push rbp
  EXPECT_EQ(Effects(X86_64(), AsBytes("\xc9")), "add 7 6 0; load 6 7 0; add 7 7 8; ");  // leave
  EXPECT_EQ(Effects(X86_64(), AsBytes("\x31\xed")), "clobbers 40");  // xor ebp, ebp
  EXPECT_EQ(Effects(I686(), AsBytes("\xc2\x04\x00"sv)), "load 8 4 0; add 4 4 8; return");  // ret 4
  EXPECT_EQ(Effects(I686(), AsBytes("\xe8\x00\x00\x00\x00\x55"sv)), "call 1005");
  EXPECT_EQ(Effects(I686(), AsBytes("\xe8\x00\x00\x00\x00\x5b"sv)),
            "store -1 4 -4; add 4 4 -4; ");  // call .+5
}

// Analyses run into data, and index their states by what the decoder says.
TEST(Decoder, NamesOnlyRealRegistersWhateverTheBytes) {
  std::mt19937_64 random(1);
  for (const Architecture* arch : Architectures()) {
    const auto decoder = MakeDecoder(*arch);
    for (int round = 0; decoder != nullptr && round < 100'000; ++round) {
      ByteWriter code;
      code.U64(random()).U64(random());
      const auto decoded =
          decoder->Decode({0x1000, arch->has_thumb() && round % 2 == 0}, code.bytes());
      if (!decoded) continue;
      ASSERT_LT(decoded->clobbered, Bit(kMaxRegisters));
      for (const Operation& op : decoded->operations) {
        const bool may_lack_register =
            op.kind == Operation::kStore || op.kind == Operation::kPushMemory;
        ASSERT_GE(op.reg, may_lack_register ? kNoRegister : 0)
            << decoder->Disassemble({0x1000, arch->has_thumb() && round % 2 == 0}, code.bytes());
        ASSERT_LT(std::max(op.reg, op.base), kMaxRegisters);
      }
    }
  }
}

TEST(PltStubs, OfI686ReachSlotsAboveTwoGibibytes) {
  const ByteReader jump(AsBytes("\xff\x25\x0c\x30\x00\x90"sv));  // jmp *0x9000300c
  const std::optional<SlotJump> found = I686().match_plt_stub(jump, 0x90001010, 0x90003000);
  ASSERT_TRUE(found.has_value());
  EXPECT_EQ(found->slot, 0x9000300cU);
}

}  // namespace
}  // namespace truestack
