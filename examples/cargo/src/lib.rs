//! A function in assembly, with CFI written by hand.

#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".globl twice
    .type twice, @function
twice:
    .cfi_startproc
    push rbx
    .cfi_def_cfa_offset 16
    .cfi_offset rbx, -16
    mov rbx, rdi
    call rsi
    add rax, rbx
    pop rbx
    .cfi_def_cfa_offset 8
    .cfi_restore rbx
    ret
    .cfi_endproc
    .size twice, . - twice"
);

extern "C" {
    /// Returns f(x) + x.
    pub fn twice(x: i64, f: extern "C" fn(i64) -> i64) -> i64;
}

#[cfg(target_arch = "x86_64")]
#[test]
fn doubles() {
    extern "C" fn same(x: i64) -> i64 {
        x
    }
    assert_eq!(unsafe { twice(21, same) }, 42);
}
