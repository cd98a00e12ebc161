// What your own unwinder exports, so that `truestack check --unwinder lib:FILE.so` can grade it.
#ifndef TRUESTACK_UNWINDER_H_
#define TRUESTACK_UNWINDER_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum truestack_end {
  TRUESTACK_UNSAID,    // It cannot tell. Missing frames then make a stack incomplete, never silent.
  TRUESTACK_CUT,       // It stopped before the thread's entry.
  TRUESTACK_COMPLETE,  // It reached the thread's entry, and left nothing out.
};

struct truestack_stack {
  uintptr_t pc;          // The interrupted instruction.
  uintptr_t* addresses;  // Innermost first, and unadjusted.
  size_t capacity;
  size_t size;             // Starts as 0. Keep it up to date, and a crash shows how far you got.
  enum truestack_end end;  // Starts as TRUESTACK_UNSAID.
};

// Called from a signal handler, on an alternate stack. `context` is the handler's ucontext_t.
//
// You may start from the context or from your own frame. The frames of the handler and of your
// library are dropped, and `pc` is put first if you leave it out.
void truestack_unwind(void* context, struct truestack_stack* stack);

#ifdef __cplusplus
}
#endif

#endif  // TRUESTACK_UNWINDER_H_
