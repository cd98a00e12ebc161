#include "golden/check/peers/in_process/known_unwinders.h"

#include <dlfcn.h>
#include <string.h>

static int (*unwind_backtrace)(int (*visit)(void*, void*), void* argument);
static uintptr_t (*get_ip)(void* frame);
// Arm's ABI has this in its place.
static int (*get_register)(void* frame, int kind, int number, int format, void* value);

static int AddFrame(void* frame, void* argument) {
  enum { kGoOn = 0, kEndOfStack = 5, kArmPc = 15 };
  struct truestack_stack* stack = argument;
  if (stack->size == stack->capacity) return kEndOfStack;
  uintptr_t address = 0;
  if (get_register != NULL) {
    get_register(frame, 0, kArmPc, 0, &address);
  } else {
    address = get_ip(frame);
  }
  stack->addresses[stack->size++] = address;
  return kGoOn;
}

// It gives the same result at the thread's entry as in code with no table.
static void UnwindByItanium(void* context, struct truestack_stack* stack) {
  (void)context;
  unwind_backtrace(AddFrame, stack);
}

static int (*unw_backtrace)(uintptr_t* addresses, int capacity);

static void UnwindByLibunwind(void* context, struct truestack_stack* stack) {
  (void)context;
  stack->size = unw_backtrace(stack->addresses, (int)stack->capacity);
#ifdef __aarch64__
  // Its fast path takes 1 off each return address, which still names the right call.
  for (size_t i = 0; i < stack->size; ++i) stack->addresses[i] = (stack->addresses[i] + 1) & -4;
#endif
}

static int (*get_stack_trace)(uintptr_t* addresses, int capacity, int skipped, void* context,
                              int* dropped);

static void UnwindByAbseil(void* context, struct truestack_stack* stack) {
#if !defined(__s390x__) && !defined(__arm__)
  // It gives only return addresses, except where it calls backtrace().
  stack->addresses[stack->size++] = stack->pc;
#endif
  stack->size += get_stack_trace(stack->addresses + stack->size,
                                 (int)(stack->capacity - stack->size), 0, context, NULL);
}

struct LoadedUnwinder LoadUnwinder(const char* interface, const char* path) {
  struct LoadedUnwinder loaded = {.library = dlopen(path, RTLD_NOW)};
  if (loaded.library == NULL) return loaded;
  if (strcmp(interface, "itanium") == 0) {
    get_register = dlsym(loaded.library, "_Unwind_VRS_Get");
    get_ip = dlsym(loaded.library, "_Unwind_GetIP");
    unwind_backtrace = dlsym(loaded.library, "_Unwind_Backtrace");
    if (unwind_backtrace != NULL) loaded.unwind = UnwindByItanium;
  } else if (strcmp(interface, "libunwind") == 0) {
    unw_backtrace = dlsym(loaded.library, "unw_backtrace");
    if (unw_backtrace != NULL) loaded.unwind = UnwindByLibunwind;
  } else if (strcmp(interface, "absl") == 0) {
    get_stack_trace =
        dlsym(loaded.library, "_ZN4absl7debian324GetStackTraceWithContextEPPviiPKvPi");
    if (get_stack_trace != NULL) loaded.unwind = UnwindByAbseil;
  } else {
    loaded.unwind = dlsym(loaded.library, "truestack_unwind");
  }
  return loaded;
}
