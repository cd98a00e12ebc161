// What the files here share. In each, `main` calls the other functions. A comment
//
//   finding: KIND, at-call or between-calls, FIX
//
// is on each line that an audit must report. With "only live" or "only static" in place of
// "finding", the other audit cannot see it.
#pragma once

// clang-format off
#define PRIVATE(name) .text; .p2align 2; .type name, %function; name: .cfi_startproc
#define FUNCTION(name) .globl name; PRIVATE(name)
#define END(name) .cfi_endproc; .size name, . - name
// clang-format on
