// Stores a series of true stacks compactly: each one as its change from its thread's last.
#pragma once

#include <array>

#include "generators/truth/true_stack.h"
#include "unwind/io/byte_writer.h"

namespace truestack {

// One object does one of the two jobs, for a whole series.
class StackCodec {
 public:
  void Encode(const TrueStack& stack, ByteWriter& out);
  // Fails `in` if the bytes are not a stack. The result lasts until the next call.
  const TrueStack& Decode(ByteReader& in);

 private:
  std::array<TrueStack, 128> last_;  // Threads share these slots, so that memory is bounded.
};

}  // namespace truestack
