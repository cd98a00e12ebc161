// The live calls on one stack. A thread has one, and so has each coroutine and each segment that a
// function has moved SP to.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "generators/truth/true_stack.h"

namespace truestack {

// More than the arguments that a call pushes, and less than any usable stack.
inline constexpr uint64_t kArgumentsSize = 1024;

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool Contains(uint64_t address) const { return address >= start && address < end; }
  bool empty() const { return start >= end; }
  AddressRange Hull(AddressRange other) const {
    return {std::min(start, other.start), std::max(end, other.end)};
  }

  auto operator<=>(const AddressRange&) const = default;
};

// Names a stack for as long as it stays parked.
struct Ticket {
  uint64_t sp = 0;  // That of its innermost call.
  uint64_t serial = 0;

  auto operator<=>(const Ticket&) const = default;
};

struct CallStack {
  struct Frame {
    uint64_t address;
    uint64_t sp;          // When control comes back to `address`.
    uint64_t floor;       // The callee is on this stack while SP is between here and `sp`.
    AddressRange memory;  // What the callee's stack can take up. Empty if that is not known.
    uint64_t interrupted_sp = 0;  // For the PC that a signal interrupted.
    // The first sample whose claim to this frame has yet to be confirmed.
    uint64_t unconfirmed = 0;
    // The first since its callee was entered, or was landed in.
    uint64_t entered = 0;
    TrueFrameKind kind = TrueFrameKind::kReturn;
    // The call links through another register than LR, so the callee may return with any SP.
    bool has_own_link = false;
    bool has_notes = false;

    TrueFrame AsTrue() const { return {address, kind, interrupted_sp != 0 ? interrupted_sp : sp}; }
  };

  size_t depth() const { return frames.size() - 1; }

  // Drops the calls inside the function that was called at `sp`. Returns false if none was.
  bool UnwindToFunctionCalledAt(uint64_t sp) {
    const auto found = std::find_if(frames.rbegin(), frames.rend(), [&](const Frame& frame) {
      return frame.sp == sp && frame.interrupted_sp == 0;
    });
    if (found == frames.rend()) return false;
    frames.erase(found.base(), frames.end());
    return true;
  }

  std::vector<Frame> frames;  // Outermost first. frames[0] stands for the entry and has no address.
  bool sure = true;
  // Only the instruction that jumped here says that this is another stack. SP does not.
  bool is_guess = false;
  // The stack of the function that moved SP here, and then made the first call.
  std::optional<Ticket> outer;
  // Where the first function returns to, though no call left that address. 0 if nowhere.
  uint64_t planted = 0;
  // Where the innermost function has arranged to go on, having put its return address elsewhere.
  uint64_t resumes_at = 0;
  std::vector<SampleRange> samples;  // Those that have been taken on it, and not refuted.
  // What an inspector keeps for the frames that say so. It goes wherever the stack does.
  std::shared_ptr<void> notes = nullptr;
};

// What the truth may ask of a stopped thread.
class ThreadProbe {
 public:
  virtual ~ThreadProbe() = default;

  // Whether a word of that memory is the code address. A large range is read only at its ends.
  virtual bool IsInMemory(uint64_t code_address, AddressRange memory) const = 0;
  // Or in the area above SP that the ABI sets aside for saving registers.
  virtual bool IsInRegister(uint64_t code_address) const = 0;
  virtual uint64_t CodeAddressAt(uint64_t place) const = 0;
};

}  // namespace truestack
