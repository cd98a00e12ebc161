#include "golden/audit/testdata/frame.h"
        .arch armv8.3-a

FUNCTION(leaf)
        ret
END(leaf)

.macro open
        stp x29, x30, [sp, #-32]!
        .cfi_def_cfa_offset 32
        .cfi_offset x29, -32
        .cfi_offset x30, -24
.endm

.macro close
        ldp x29, x30, [sp], #32
        .cfi_def_cfa_offset 0
        .cfi_restore x29
        .cfi_restore x30
.endm

FUNCTION(signs_in_secret)
        paciasp
        open  // finding: signature, at-call, .cfi_negate_ra_state
        bl leaf
        close
        autiasp
        ret
END(signs_in_secret)

FUNCTION(signs_with_other_key)
        pacibsp
        .cfi_negate_ra_state
        nop  // finding: signature, between-calls, .cfi_b_key_frame
        autibsp
        .cfi_negate_ra_state
        ret
END(signs_with_other_key)

FUNCTION(forgets_d8)
        open
        str d8, [sp, #16]
        fmov d8, #1.0
        bl leaf  // finding: register, at-call, .cfi_offset d8, -16
        ldr d8, [sp, #16]
        close
        ret
END(forgets_d8)

FUNCTION(misplaces_d9)
        sub sp, sp, #16
        .cfi_def_cfa_offset 16
        st1 {v8.1d-v9.1d}, [sp]
        .cfi_offset d8, -16
        .cfi_offset d9, -16
        add sp, sp, #16  // finding: register, between-calls, .cfi_offset d9, -8
        .cfi_def_cfa_offset 0
        .cfi_restore d8
        .cfi_restore d9
        ret
END(misplaces_d9)

FUNCTION(forgets_lr)
        str x30, [sp, #-16]!
        .cfi_def_cfa_offset 16
        bl leaf  // finding: return-address, at-call, .cfi_offset x30, -16
        ldr x30, [sp], #16
        .cfi_def_cfa_offset 0
        ret
END(forgets_lr)

FUNCTION(main)
        paciasp
        .cfi_negate_ra_state
        open
        bl signs_in_secret
        bl signs_with_other_key
        bl forgets_d8
        str d9, [sp, #16]
        .cfi_offset d9, -16
        fmov d9, #2.0
        bl misplaces_d9
        ldr d9, [sp, #16]
        .cfi_restore d9
        bl forgets_lr
        mov x0, #0
        close
        autiasp
        .cfi_negate_ra_state
        ret
END(main)
