// Usage: unwinder_faults after-push|bad-call|odd-fp
// Takes a signal at one chosen instruction, and prints what the linked unwinder finds from there.
// docs/faults.md says what each case shows.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for dladdr.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

void after_push(void);

#ifdef __x86_64__
__asm__(
    ".globl after_push; .type after_push, @function; after_push: .cfi_startproc;"
    "push $0; .cfi_adjust_cfa_offset 8; ud2; .cfi_endproc; .size after_push, . - after_push");
#else
void after_push(void) { __builtin_trap(); }
#endif

// It uses the frame pointer's register for something else, as the ABI allows.
void odd_fp(void);

#ifdef __aarch64__
__asm__(
    ".globl odd_fp; .type odd_fp, %function; odd_fp: .cfi_startproc;"
    "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8;"
    "mov x29, 0; bl after_push; brk 0; .cfi_endproc; .size odd_fp, . - odd_fp");
#else
void odd_fp(void) { after_push(); }
#endif

// NOLINTBEGIN(bugprone-signal-handler): the signal interrupts no call of the C library.
static void Print(void* address) {
  Dl_info place;
  if (dladdr(address, &place) && place.dli_sname != NULL) {
    printf("%s+%#tx\n", place.dli_sname, (char*)address - (char*)place.dli_saddr);
  } else {
    printf("%p\n", address);
  }
}

static _Unwind_Reason_Code PrintFrame(struct _Unwind_Context* frame, void* unused) {
  (void)unused;
  Print((void*)_Unwind_GetIP(frame));
  return _URC_NO_REASON;
}

// Only libunwind has this.
__attribute__((weak)) int unw_backtrace(void** addresses, int capacity);

void on_signal(int number) {
  (void)number;
  void* addresses[32];
  if (unw_backtrace == NULL) {
    _Unwind_Backtrace(PrintFrame, NULL);
  } else {
    const int count = unw_backtrace(addresses, 32);
    for (int i = 0; i < count; ++i) Print(addresses[i]);
  }
  _exit(0);
}
// NOLINTEND(bugprone-signal-handler)

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  setbuf(stdout, NULL);
  signal(SIGILL, on_signal);
  signal(SIGTRAP, on_signal);
  signal(SIGSEGV, on_signal);
  void (*volatile function)(void) = (void (*)(void))16;
  if (strcmp(argv[1], "after-push") == 0) function = after_push;
  if (strcmp(argv[1], "odd-fp") == 0) function = odd_fp;
  function();
  return 1;
}
