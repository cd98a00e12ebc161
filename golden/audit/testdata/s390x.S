#include "golden/audit/testdata/frame.h"

// The CFA is not the caller's SP, so r15 needs a rule like any other register.
FUNCTION(forgets_sp)
        aghi %r15, -160
        .cfi_def_cfa_offset 320
        aghi %r15, 160  // finding: register, between-calls, .cfi_val_offset %r15, -160
        .cfi_def_cfa_offset 160
        br %r14
END(forgets_sp)

FUNCTION(forgets_f8)
        std %f8, 128(%r15)
        ldgr %f8, %r15
        ld %f8, 128(%r15)  // finding: register, between-calls, .cfi_offset %f8, -32
        br %r14
END(forgets_f8)

FUNCTION(main)
        stmg %r14, %r15, 112(%r15)
        .cfi_offset %r14, -48
        .cfi_offset %r15, -40
        aghi %r15, -160
        .cfi_def_cfa_offset 320
        brasl %r14, forgets_sp
        brasl %r14, forgets_f8
        lghi %r2, 0
        lmg %r14, %r15, 272(%r15)
        .cfi_def_cfa_offset 160
        br %r14
END(main)
