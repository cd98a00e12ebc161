#include "golden/audit/testdata/frame.h"

FUNCTION(forgets_fs0)
        addi sp, sp, -16
        .cfi_def_cfa_offset 16
        fsd fs0, 8(sp)
        fmv.d.x fs0, sp
        fld fs0, 8(sp)  // finding: register, between-calls, .cfi_offset fs0, -8
        addi sp, sp, 16
        .cfi_def_cfa_offset 0
        ret
END(forgets_fs0)

// The rest are right.
FUNCTION(millicode)
        .cfi_return_column t0
        jr t0
END(millicode)

FUNCTION(calls_millicode)
        jal t0, millicode
        ret
END(calls_millicode)

FUNCTION(main)
        addi sp, sp, -16
        .cfi_def_cfa_offset 16
        sd ra, 8(sp)
        .cfi_offset ra, -8
        call forgets_fs0
        call calls_millicode
        jal t0, millicode
        li a0, 0
        ld ra, 8(sp)
        .cfi_restore ra
        addi sp, sp, 16
        .cfi_def_cfa_offset 0
        ret
END(main)
