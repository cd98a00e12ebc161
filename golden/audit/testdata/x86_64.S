#include "golden/audit/testdata/frame.h"
        .section .note.GNU-stack, "", %progbits

FUNCTION(leaf)
        ret
END(leaf)

FUNCTION(swapped_slots)
        push %rbx
        .cfi_adjust_cfa_offset 8
        push %r12
        .cfi_adjust_cfa_offset 8
        .cfi_offset %rbx, -24
        .cfi_offset %r12, -16
        mov $1, %ebx  // finding: register, at-call, .cfi_offset %rbx, -16; .cfi_offset %r12, -24
        mov $2, %r12d
        call leaf
        pop %r12
        .cfi_adjust_cfa_offset -8
        .cfi_restore %r12
        pop %rbx
        .cfi_adjust_cfa_offset -8
        .cfi_restore %rbx
        ret
END(swapped_slots)

// One mistake spoils six instructions, and the register that was pushed.
FUNCTION(forgotten_push)
        push %rbx
        mov $1, %ebx  // finding: cfa, at-call, .cfi_def_cfa_offset 16
        nop
        call leaf
        nop
        pop %rbx
        ret
END(forgotten_push)

FUNCTION(wrong_on_second_turn)
        mov $4, %ecx
1:      push %rcx  // only live: cfa, between-calls, .cfi_def_cfa_register %rbp
        .cfi_adjust_cfa_offset 8
        dec %ecx
        jnz 1b
        .cfi_adjust_cfa_offset 24
        add $32, %rsp
        .cfi_def_cfa_offset 8
        ret
END(wrong_on_second_turn)

// The store goes astray long after the loop has become hot.
FUNCTION(overwrites_slot_late)
        push %rbx
        .cfi_def_cfa_offset 16
        .cfi_offset %rbx, -16
        mov $2000, %ecx
1:      lea -8(%rsp), %rax
        cmp $2, %ecx
        cmove %rsp, %rax
        mov (%rax), %rdx
        movq $7, (%rax)
        mov %rdx, (%rax)  // only live: register, between-calls, .cfi_restore %rbx
        dec %ecx
        jnz 1b
        pop %rbx
        .cfi_def_cfa_offset 8
        ret
END(overwrites_slot_late)

FUNCTION(wrong_on_error_path)
        sub $8, %rsp
        .cfi_def_cfa_offset 16
        test %rsp, %rsp
        jz 1f
        add $8, %rsp
        .cfi_def_cfa_offset 8
        ret
1:      call leaf  // only static: cfa, at-call, .cfi_def_cfa_offset 16
        add $8, %rsp
        ret
END(wrong_on_error_path)

// The analysis takes a row that changes so for a sign that the call does not return.
FUNCTION(restores_early)
        push %rbx
        .cfi_def_cfa_offset 16
        .cfi_offset %rbx, -16
        mov $9, %ebx
        call leaf
        .cfi_restore %rbx
        pop %rbx  // only live: register, between-calls, .cfi_offset %rbx, -16
        .cfi_def_cfa_offset 8
        ret
END(restores_early)

FUNCTION(trusts_r11)
        mov %rsp, %r11
        .cfi_def_cfa_register %r11
        lea leaf(%rip), %rax
        call *%rax  // finding: cfa, at-call, .cfi_def_cfa %rsp, 8
        .cfi_def_cfa_register %rsp
        ret
END(trusts_r11)

FUNCTION(claims_to_be_trampoline)
        .cfi_signal_frame
        push %rax
        pop %rax  // finding: cfa, between-calls, .cfi_def_cfa_offset 16
        ret
END(claims_to_be_trampoline)

FUNCTION(ends_table_early)
        nop
        .cfi_endproc
        ret  // finding: no-table, between-calls, .cfi_startproc and .cfi_endproc
        .size ends_table_early, . - ends_table_early

        .globl untabled
        .type untabled, %function
untabled:
        ret  // finding: no-table, between-calls, .cfi_startproc and .cfi_endproc
        .size untabled, . - untabled

// The rest are right.

FUNCTION(keeps_sp_in_red_zone)
        mov %rsp, %rax
        .cfi_def_cfa_register %rax
        sub $256, %rsp
        and $-64, %rsp
        mov %rax, -8(%rsp)
        .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8
        xor %eax, %eax
        mov -8(%rsp), %rsp
        .cfi_def_cfa %rsp, 8
        ret
END(keeps_sp_in_red_zone)

FUNCTION(parks_rbx)
        movq %rbx, %xmm1
        .cfi_register %rbx, %xmm1
        xor %ebx, %ebx
        pushw %bx
        .cfi_adjust_cfa_offset 2
        popw %bx
        .cfi_adjust_cfa_offset -2
        movq %xmm1, %rbx
        .cfi_restore %rbx
        ret
END(parks_rbx)

FUNCTION(keeps_rbx_in_global)
        .lcomm kept, 8
        mov %rbx, kept(%rip)
        .cfi_undefined %rbx
        mov $1, %ebx
        mov kept(%rip), %rbx
        .cfi_restore %rbx
        ret
END(keeps_rbx_in_global)

FUNCTION(switches_stacks)
        push %rbx
        .cfi_def_cfa_offset 16
        mov %rsp, (%rdi)
        mov %rsi, %rsp
        pop %rbx
        .cfi_def_cfa_offset 8
        ret
END(switches_stacks)

// Its caller has saved rbx for it.
PRIVATE(helper)
        mov $5, %ebx
        ret
END(helper)

// As libffi's does, it frees 16 bytes of its caller's.
PRIVATE(returns_higher_up)
        mov (%rsp), %rax
        mov %rax, 16(%rsp)
        .cfi_def_cfa_offset 24
        add $16, %rsp
        .cfi_def_cfa_offset 8
        ret
END(returns_higher_up)

FUNCTION(main)
        push %rbx
        .cfi_def_cfa_offset 16
        .cfi_offset %rbx, -16
        mov $3, %ebx
        call swapped_slots
        call forgotten_push
        call wrong_on_second_turn
        call overwrites_slot_late
        call wrong_on_error_path
        call restores_early
        call trusts_r11
        call claims_to_be_trampoline
        call ends_table_early
        call untabled
        call parks_rbx
        call keeps_rbx_in_global
        call keeps_sp_in_red_zone
        call helper
        call lends_its_stack
        xor %eax, %eax
        pop %rbx
        .cfi_def_cfa_offset 8
        ret
END(main)

FUNCTION(lends_its_stack)
        push %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov %rsp, %rbp
        .cfi_def_cfa_register %rbp
        sub $16, %rsp
        call returns_higher_up
        leave
        .cfi_def_cfa %rsp, 8
        ret
END(lends_its_stack)
