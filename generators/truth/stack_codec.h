// Stores a series of true stacks compactly: each one as its change from the one before.
#pragma once

#include "generators/truth/true_stack.h"
#include "unwind/arch/byte_writer.h"

namespace truestack {

void EncodeStack(const TrueStack& previous, const TrueStack& stack, ByteWriter& out);

// Turns the previous stack into the next. Fails `in` if the bytes are not a stack.
void DecodeStack(ByteReader& in, TrueStack& stack);

}  // namespace truestack
