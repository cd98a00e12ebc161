// What truestack and a runner say to each other. Every field is 64 bits, in the runner's byte
// order.
//
// A message is its kind, the size of its body, and the body. Each request gets one
// answer. The runner first greets with kReady, whose body is empty or says why it cannot load the
// unwinder.
#pragma once

enum {
  kReplayPageSize = 4096,
  kMostPagesInMessage = 512,
  kMostReplayedFrames = 1 << 18,
};

enum RunnerRequest {
  // For each file: its bias, the address of .eh_frame, the size of its path, and the path with NULs
  // up to a multiple of 8. Answered by kReady.
  kStartProcess,
  kEndProcess,  // Answered by kReady.
  // The PC, the most frames, and a time limit in microseconds or 0 to keep the last. Then three
  // lists, each after its length: words of the mcontext_t, as an index, a value and a role; pages
  // to
  // unmap; and what has changed in each page, as an address, whether that is mapped already, a size
  // and the bytes.
  kUnwindSample,
  kGivePage,  // Its bytes, or nothing if the process cannot read it.
};

// A role is 0 where the vDSO has no table. Otherwise its low byte is the register's DWARF column.
enum { kHasColumn = 1 << 8, kIsStackPointer = 1 << 9, kIsPc = 1 << 10 };

// Apart from kReady, a body is a detail, an address, and the frames so far.
enum RunnerAnswer {
  kReady,
  kUnwound,    // The detail is a truestack_end.
  kWantsPage,  // At the address.
  // After these the process has ended.
  kCrashedBySignal,  // The detail is the signal, and the address that of a fault.
  kExited,           // The detail is the status.
  kTimedOut,
  kRunnerIsInTheWay,  // The sample needs the address, and the runner itself is there.
};
