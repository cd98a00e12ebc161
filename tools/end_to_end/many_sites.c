// 100,000 instructions with a wrong table: half in one function, and half in 5,000 small ones.

// clang-format off
__asm__(".text\n"
        ".macro function name, nops\n"
        ".type \\name, @function\n"
        "\\name: .cfi_startproc\n"
        "push $0\n" ".fill \\nops - 1, 1, 0x90\n" "pop %rax\n" "ret\n"
        ".cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endm\n"

        ".macro call_new_function nops\n"
        ".subsection 1\n" "function f\\@, \\nops\n"
        ".subsection 0\n" "call f\\@\n"
        ".endm\n"

        ".globl main\n" ".type main, @function\n"
        "main: call_new_function 50000\n"
        ".rept 5000\n" "call_new_function 10\n" ".endr\n"
        "xor %eax, %eax\n" "ret\n"
        ".size main, . - main\n");
// clang-format on
