#include "unwind/arch/decoder.h"

#include <gtest/gtest.h>

#include <random>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

// Analyses run into data, and index their states by what the decoder says.
TEST(Decoder, NamesOnlyRealRegistersWhateverTheBytes) {
  std::mt19937_64 random(1);
  for (const Architecture* arch : Architectures()) {
    const auto decoder = MakeDecoder(*arch);
    for (int round = 0; round < 100'000; ++round) {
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

}  // namespace
}  // namespace truestack
