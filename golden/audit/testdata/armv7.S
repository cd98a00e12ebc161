// EHABI, which holds only at calls.
        .syntax unified
        .arm
        .fpu vfpv3-d16
        .section .note.GNU-stack, "", %progbits

#define FUNCTION(name) .text; .globl name; .type name, %function; name: .fnstart
#define END(name) .fnend; .size name, . - name

FUNCTION(leaf)
        bx lr
END(leaf)

FUNCTION(forgets_pad)
        push {r4, lr}
        .save {r4, lr}
        sub sp, sp, #8
        bl leaf  // finding: cfa, at-call, .save {r4, lr}; .pad #8
        add sp, sp, #8
        pop {r4, pc}
END(forgets_pad)

FUNCTION(names_wrong_register)
        push {r5, lr}
        .save {r4, lr}
        mov r5, #77
        bl leaf  // finding: register, at-call, .save {r5, lr}
        pop {r5, pc}
END(names_wrong_register)

FUNCTION(forgets_d8)
        push {r4, lr}
        .save {r4, lr}
        vpush {d8}
        .pad #8
        vmov.f64 d8, #1.5
        bl leaf  // finding: register, at-call, .save {r4, lr}; .vsave {d8}
        vpop {d8}
        pop {r4, pc}
END(forgets_d8)

// It is right, though not in its prologue.
FUNCTION(main)
        push {r4, lr}
        .save {r4, lr}
        bl forgets_pad
        bl names_wrong_register
        bl forgets_d8
        mov r0, #0
        pop {r4, pc}
END(main)
