// An unwinder that runs inside the process, for truestack to grade. It follows frame pointers on
// x86_64, as many profilers do, and so skips the caller of a function that has yet to set its own.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for REG_RBP.
#include <ucontext.h>

#include "truestack_unwinder.h"

struct FrameRecord {
  const struct FrameRecord* next;
  uintptr_t return_address;
};

void truestack_unwind(void* context, struct truestack_stack* stack) {
  enum { kLargestFrame = 100000 };
  const greg_t* registers = ((const ucontext_t*)context)->uc_mcontext.gregs;
  const struct FrameRecord* record = (const struct FrameRecord*)registers[REG_RBP];
  uintptr_t floor = registers[REG_RSP];
  stack->addresses[stack->size++] = stack->pc;
  while (stack->size < stack->capacity && (uintptr_t)record - floor < kLargestFrame) {
    stack->addresses[stack->size++] = record->return_address;
    floor = (uintptr_t)(record + 1);
    record = record->next;
  }
  // A null frame pointer is how the ABI marks the outermost frame.
  stack->end = record == NULL ? TRUESTACK_COMPLETE : TRUESTACK_CUT;
}
