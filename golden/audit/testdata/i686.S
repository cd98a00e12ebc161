#include "golden/audit/testdata/frame.h"
        .section .note.GNU-stack, "", %progbits

PRIVATE(read_pc)
        mov (%esp), %ebx
        ret
END(read_pc)

// The helper's change to ebx is its caller's to describe. Nothing is thrown through that call.
FUNCTION(forgets_ebx)
        push %ebx
        .cfi_def_cfa_offset 8
        call read_pc
        pop %ebx  // finding: register, between-calls, .cfi_offset %ebx, -8
        .cfi_def_cfa_offset 4
        ret
END(forgets_ebx)

// There is no red zone. Both registers are one mistake.
FUNCTION(tells_of_no_restore)
        push %esi
        .cfi_def_cfa_offset 8
        .cfi_offset %esi, -8
        push %edi
        .cfi_def_cfa_offset 12
        .cfi_offset %edi, -12
        pop %edi
        .cfi_def_cfa_offset 8
        pop %esi  // finding: register, between-calls, .cfi_restore %edi; .cfi_restore %esi
        .cfi_def_cfa_offset 4
        ret
END(tells_of_no_restore)

FUNCTION(main)
        call forgets_ebx
        call tells_of_no_restore
        xor %eax, %eax
        ret
END(main)
