// Tables that give the right return address, so that a walk goes wrong only in a later frame.
#include "fixtures/assembly.h"

// clang-format off
#if defined(__aarch64__)
__asm__(BEGIN(hidden_fault)  // It moves SP and does not say so.
        "sub sp, sp, #32\n" "nop\n" "add sp, sp, #32\n" RETURN
        END(hidden_fault)

        BEGIN(innocent)
        SAVE SAVE_CFI CALL "hidden_fault\n" RESTORE RESTORE_CFI RETURN
        END(innocent));
#else
__asm__(BEGIN(hidden_fault)  // It saves its caller's frame pointer and does not say where.
        "push %rbp\n" ".cfi_def_cfa_offset 16\n"
        "mov %rsp, %rbp\n" "nop\n"
        "pop %rbp\n" ".cfi_def_cfa_offset 8\n" RETURN
        END(hidden_fault)

        BEGIN(innocent)
        "push %rbp\n" ".cfi_def_cfa_offset 16\n" ".cfi_offset rbp, -16\n"
        "mov %rsp, %rbp\n" ".cfi_def_cfa_register rbp\n"
        CALL "hidden_fault\n"
        "pop %rbp\n" ".cfi_def_cfa rsp, 8\n" ".cfi_restore rbp\n" RETURN
        END(innocent));
#endif
// clang-format on

void innocent(void);

int main(void) {
  innocent();
  return 0;
}
