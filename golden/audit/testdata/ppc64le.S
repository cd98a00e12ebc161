#include "golden/audit/testdata/frame.h"
        .abiversion 2

FUNCTION(forgets_f31)
        stfd %f31, -8(%r1)
        lfd %f31, 0(%r1)
        lfd %f31, -8(%r1)  // finding: register, between-calls, .cfi_offset 63, -8
        blr
END(forgets_f31)

FUNCTION(forgets_v31)
        li %r11, -16
        stvx %v31, %r1, %r11
        lvx %v31, 0, %r1
        lvx %v31, %r1, %r11  // finding: register, between-calls, .cfi_offset 108, -16
        blr
END(forgets_v31)

// The analysis does not follow flags.
FUNCTION(forgets_cr2)
        mfcr %r12
        stw %r12, 8(%r1)
        crnot 8, 8
        mtcrf 0x20, %r12  // only live: register, between-calls, .cfi_offset 70, 8
        blr
END(forgets_cr2)

FUNCTION(main)
        mflr %r0
        std %r0, 16(%r1)
        .cfi_offset 65, 16
        stdu %r1, -32(%r1)
        .cfi_def_cfa_offset 32
        bl forgets_f31
        bl forgets_v31
        bl forgets_cr2
        li %r3, 0
        addi %r1, %r1, 32
        .cfi_def_cfa_offset 0
        ld %r0, 16(%r1)
        mtlr %r0
        blr
END(main)
