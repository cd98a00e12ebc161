// The messages between truestack and a replay program. Each is a 32-bit size, then that many bytes.
//
// The program first greets with why its library cannot be loaded, or with nothing. It then keeps
// each process in the slot named, and answers each capture.
#pragma once

#include "golden/check/peers/replay/session.h"
#include "unwind/io/byte_writer.h"

namespace truestack::replay {

inline constexpr size_t kSlots = 16;

// A request is one of these, a byte for the slot, and then its subject.
enum class Request : uint8_t { kProcess, kCapture };

void Encode(const Process& process, ByteWriter& out);
void Encode(const Capture& capture, ByteWriter& out);

// Serves the standard streams until they end. An answer is a byte that claims completeness, then
// 64-bit addresses. Returns the program's exit code.
int Serve(const SessionMaker& make_session, const std::string& greeting = "");

}  // namespace truestack::replay
