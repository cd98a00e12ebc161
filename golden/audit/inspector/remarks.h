// What the inspector in QEMU and the audit outside it say to each other. Both ends are the same
// build on the same machine, so plain structures go as they are in memory. Addresses are the
// guest's.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "golden/audit/judge/judge.h"
#include "unwind/io/byte_writer.h"

namespace truestack::audit {

struct Remark {
  enum Kind : uint8_t {
    kAsksClaims,    // The answer is those around the address.
    kAsksRechecks,  // The answer is a RecheckAfter for each of the next few instructions.
    kRan,           // It was judged, for the first time.
    kWasCalled,     // It is the first instruction of a function that has no table.
    kCalled,        // It is a call, in such a function.
    kLapse,
    // The function does not mean to keep `items`:
    kReturnedChanged,  // it is private, and has returned with those registers changed;
    kSwitchedFrames,   // or it has left for another frame than its caller's.
  };

  Kind kind;
  uint64_t address;
  Items items = 0;
  Lapse lapse = {};
};

// What the tables say of a run of instructions in one function.
struct Claim {
  struct Head {
    uint64_t start;
    uint64_t end;
    bool is_audited = false;  // If not, the rest means nothing.
    uint64_t function = 0;
    bool is_private = false;  // Only its own module can call it.
    // It starts the function, and says what holds at every function's entry.
    bool is_entry = false;
  };

  Head head;
  std::optional<TableRow> row = std::nullopt;
  std::optional<TableRow> row_at_calls = std::nullopt;
};

void AppendClaim(const Claim& claim, const Architecture& arch, ByteWriter& out);
Claim ReadClaim(ByteReader& in);

// What an instruction can spoil of the row that it runs under.
enum class Recheck : uint8_t { kEverything, kSlots, kNothing };

struct RecheckAfter {
  uint64_t address;
  uint8_t size;
  Recheck recheck;
};

template <typename Plain>
Bytes BytesOfPlain(const Plain& plain) {
  return {reinterpret_cast<const uint8_t*>(&plain), sizeof(plain)};
}

template <typename Plain>
Plain ReadPlain(ByteReader& in) {
  Plain plain{};
  if (const Bytes bytes = in.Take(sizeof(plain)); in.ok())
    std::memcpy(&plain, bytes.data(), sizeof(plain));
  return plain;
}

}  // namespace truestack::audit
