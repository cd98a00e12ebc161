// The name of each source, repair and heuristic. A rule carries those that it rests on, and
// `explain --sample` shows them. The code that uses a name says why it is safe.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace truestack {

enum class Evidence : uint8_t {
  // Sources.
  kTable,              // A table that holds at every instruction.
  kTableAtCalls,       // A table that holds only at calls.
  kTrampoline,         // The code of a signal trampoline.
  kSignalPage,         // The place of a trampoline in the kernel's page, which has no file.
  kProgramEntry,       // The start-up code at a file's entry point.
  kThreadEntry,        // The part of clone that only its child runs.
  kFromEntry,          // Every path from the entry that a table or a symbol gives.
  kPrologue,           // The same, but only the first instructions, and no call.
  kToReturn,           // A path on to a return, with no call on it.
  kToFirstCall,        // A path on to a call, and the table's rule there.
  kFromLikelyStart,    // Every path from what looks like a function's start.
  kToReturnPastCalls,  // A path on to a return, through calls that return.
  kToLandmark,         // A path on to an instruction whose rule is known.

  // Heuristics about code.
  kGuessedInstructionSet,  // The bytes around the PC told ARM from Thumb.
  kConditionalEpilogue,    // A conditional epilogue may be half done.
  kLazyBinding,            // The PLT has pushed words for the loader.
  kTailCall,               // An indirect jump follows an epilogue.
  kDispatchedCode,         // Only a function's computed jumps can lead here.
  kBeforePrologue,         // The code is about to save LR.
  kVeneer,                 // Code outside any function jumps on, with no frame.
  kThreadExit,             // clone's child is about to exit.
  kLongJump,               // The code returns with another frame's SP.
  kLentRegisters,          // A throw unwinds this frame's saved registers in place.

  // Heuristics about tables, and repairs of them.
  kJumpBuffer,             // The table describes where longjmp is going.
  kRealignedRecord,        // A realigned frame has a copy of its record.
  kPastProgramEntry,       // The start-up code's entry covers more than that code.
  kLandingPad,             // The entry's first row belongs after a branch-protection pad.
  kCfaBelowReturnAddress,  // The CFA leaves out what was pushed before the entry.
  kThrowLanding,           // A throw may have overwritten this frame's saved registers.
  kEntryWithoutEnd,        // An entry runs on over code that it does not describe.
  kLrAfterCall,            // The table has the return address in LR after a call.
  kLateFrame,              // The table has yet to mention a frame that the code has made.
  kLostLr,                 // The code has loaded LR from elsewhere.
  kParkedLr,               // The code has moved the return address from LR to another register.
  kResumesContext,         // The code is setcontext or longjmp, where LR may not be the caller.
  kPrivateCall,    // A call through the alternate link register, or the routine that it runs.
  kRetpoline,      // A retpoline, or a table that one has put out of step.
  kLaggingTable,   // A path with no call on it contradicts the table.
  kEarlyTable,     // The table names a frame pointer or a slot that may not be set yet.
  kOneRow,         // An entry has one row for code that makes frames, so it holds only in between.
  kWholeFunction,  // After a walk went astray, the whole function disputed the table.
  kUnlistedSaves,  // The code saved registers that the table does not list.

  // Conventions of Go's runtime.
  kGoStart,       // Its start-up code, or the end of a goroutine, which nothing calls.
  kGoSwitch,      // A function that runs on after it has moved SP to another stack.
  kGoPreemption,  // A signal handler has made the interrupted code call this function.
  kGoStackCheck,  // A function keeps LR in another register while it asks for more stack.
  kGoAlignment,   // A call of C has rounded SP down, and kept no way back that a sample holds.

  // Choices that the walk makes for one sample.
  kNewThread,       // clone's result tells the child from its parent.
  kPlantedReturn,   // The return address is where a goroutine ends, and no call left it.
  kCalledMain,      // main has lost its return address, but the C library calls it in one place.
  kInitialStack,    // The return address is null, and the program's arguments lie above it.
  kNullCall,        // The PC is null, so its function has only just been called.
  kProbeAtEntry,    // At a uprobe, the kernel has put the word at SP in the chain.
  kOnlyCandidate,   // One of two rules leads to a return address.
  kCalledByName,    // An overwritten frame's caller must call that very function.
  kUncheckedLink,   // Nothing tells what the frame pointer holds.
  kStaleLink,       // The function that should own a record makes none.
  kBackChain,       // The frame starts with a pointer to its caller's.
  kUnprovenLink,    // The link after a gap may be a stale word below a signal's frame.
  kEndOfBackChain,  // The return address and the back chain are both null.
  kInferredCaller,  // The call after a gap names the function that was skipped.
  kChainLoop,       // A full chain repeats a call that cannot have led here.
};

inline constexpr int kEvidenceCount = static_cast<int>(Evidence::kChainLoop) + 1;

std::string_view NameOf(Evidence evidence);

class EvidenceSet {
 public:
  constexpr EvidenceSet() = default;
  constexpr EvidenceSet(Evidence one) : bits_(uint64_t{1} << static_cast<int>(one)) {}

  void Add(EvidenceSet more) { bits_ |= more.bits_; }
  bool Has(Evidence one) const { return (bits_ & EvidenceSet(one).bits_) != 0; }
  std::vector<std::string_view> Names() const;

  bool operator==(const EvidenceSet&) const = default;

 private:
  static_assert(kEvidenceCount <= 64);

  uint64_t bits_ = 0;
};

}  // namespace truestack
