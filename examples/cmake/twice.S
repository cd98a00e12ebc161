// long twice(long x, long (*f)(long)) returns f(x) + x.
        .text
        .globl  twice
        .type   twice, %function
twice:
        .cfi_startproc
#if defined(__x86_64__)
        push    %rbx
        .cfi_def_cfa_offset 16
        .cfi_offset %rbx, -16
        mov     %rdi, %rbx
        call    *%rsi
        add     %rbx, %rax
        pop     %rbx
        .cfi_def_cfa_offset 8
        .cfi_restore %rbx
#elif defined(__aarch64__)
        stp     x19, x30, [sp, #-16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x19, -16
        .cfi_offset x30, -8
        mov     x19, x0
        blr     x1
        add     x0, x0, x19
        ldp     x19, x30, [sp], #16
        .cfi_def_cfa_offset 0
        .cfi_restore x19
        .cfi_restore x30
#endif
        ret
        .cfi_endproc
        .size   twice, . - twice

        .section .note.GNU-stack, "", %progbits
