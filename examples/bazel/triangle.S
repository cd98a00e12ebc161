// Adds 1 + 2 + 3 + 4 on aarch64, with CFI written by hand.

        .globl  _start
        .type   _start, %function
_start:
        .cfi_startproc
        .cfi_undefined x30
        mov     x0, #4
        bl      triangle
        bl      check_sum
        mov     x8, #93                 // exit
        svc     #0
        .cfi_endproc
        .size   _start, . - _start

        .type   triangle, %function
triangle:
        .cfi_startproc
        cbz     x0, 1f
        stp     x19, x30, [sp, #-16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x19, -16
        .cfi_offset x30, -8
        mov     x19, x0
        sub     x0, x0, #1
        bl      triangle
        add     x0, x0, x19
        ldp     x19, x30, [sp], #16
        .cfi_def_cfa_offset 0
        .cfi_restore x19
        .cfi_restore x30
1:      ret
        .cfi_endproc
        .size   triangle, . - triangle

// It has no CFI, and the baselines accept that.
        .type   check_sum, %function
check_sum:
        sub     x0, x0, #10
        ret
        .size   check_sum, . - check_sum
