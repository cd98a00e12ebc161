#include "generators/random_programs/snippets.h"

namespace truestack {
namespace {

constexpr std::string_view kPreamble = R"(#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#define OPAQUE __attribute__((noinline, used))
#define OPTIMIZE(gcc, clang) __attribute__((noinline, clang))
#else
#define NOINLINE __attribute__((noinline))
#define OPAQUE __attribute__((noipa))
#define OPTIMIZE(gcc, clang) __attribute__((noinline, optimize(gcc)))
#endif
#ifdef __arm__
#define STATE(name) __attribute__((noinline, target(name)))
#else
#define STATE(name) NOINLINE
#endif
// QEMU 7.2 enters an x86_64 signal handler with its stack 8 bytes off, so aligned stores fault.
#ifdef __x86_64__
#define HANDLER __attribute__((force_align_arg_pointer))
#else
#define HANDLER
#endif
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static volatile unsigned sink;
)";

constexpr std::string_view kAttributes[] = {
    "NOINLINE",
    "NOINLINE",
    "OPAQUE",
    "OPAQUE",
    "OPAQUE",
    "OPAQUE __attribute__((cold))",
    "OPAQUE __attribute__((aligned(64)))",
    R"(OPTIMIZE("O0", optnone))",
    R"(OPTIMIZE("Os", minsize))",
    R"(OPTIMIZE("O3", hot))",
    R"(OPTIMIZE("no-omit-frame-pointer", used))",
    R"(STATE("arm"))",
    R"(STATE("thumb"))",
};

constexpr Snippet kStatements[] = {
    {.statement = "x = x * @K + (x >> 3);"},
    {.statement = "x += @CALL;"},
    {.statement = "if (x & 1) x ^= @CALL; else x += @CALL;"},
    {.statement = "for (unsigned n = x % 3; n > 0; --n) x += @CALL;", .repeats = 2},
    // Early returns, which invite shrink-wrapping.
    {.statement = "if (x % 4 == 0) return @K;"},
    {.statement = "if (x % 3 == 1) return @CALL;"},
    // Armv7 and i686 divide in library routines that are written in assembly.
    {.statement = "x += (unsigned)(((unsigned long long)x << 20) / (sink | 1)) + @K / (x | 1);"},
    {.statement = "{ unsigned (*volatile f)(unsigned) = @TARGET; x += f(x); }"},
    {.statement = "x += @ID_table[x & 1](x);",
     .helpers = "static unsigned (*const @ID_table[])(unsigned) = {@TARGET, @TARGET};"},
    {.statement = "{ char* p = alloca(x % @BYTES + 1); USE(p); x += @CALL; USE(p); }",
     .bytes = 600},
    {.statement = R"(for (unsigned n = 0; n < 2; ++n) {
    char a[x % @BYTES + 1];
    USE(a); x += @CALL; USE(a);
  })",
     .repeats = 2,
     .bytes = 600},
    {.statement = "{ _Alignas(@ALIGN) char a[@BYTES]; USE(a); x += @CALL; USE(a); }", .bytes = 800},
    {.statement = "{ char a[@BYTES]; USE(a); x += @CALL; USE(a); }", .bytes = 12000},
    {.statement = "{ unsigned char a[@BYTES]; memset(a, 1, sizeof a); USE(a); x += a[0]; }",
     .bytes = 300},
    {.statement = R"({
    unsigned a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
    unsigned g = sink, h = sink, i = sink, j = sink, k = sink, l = sink;
    x += @CALL;
    x = (((((x ^ a) * b + c) * d + e) * f + g) * h + i) * j + (k ^ x) * l;
  })"},
    {.statement = R"({
    double a = sink % 100 * 0.5, b = sink % 7 + 1.0, c = sink % 9 * 1.25;
    x += @CALL;
    x += (unsigned)((x % 50 * a + c) / b);
  })"},
    {.statement = R"(switch (x % 8) {
    case 0: x += @CALL; break;
    case 1: x ^= sink; break;
    case 2: sink = x; break;
    case 3: return @CALL;
    case 4: x *= @K; break;
    case 5: x -= @CALL; break;
    case 6: return x + sink;
    default: x >>= 1;
  })"},
    {.statement = R"({
    static const void* const labels[] = {&&@ID_a, &&@ID_b, &&@ID_c};
    goto *labels[x % 3];
    @ID_a: x += @CALL;
    @ID_b: sink = x;
    @ID_c: x ^= @K;
  })"},
    {.statement = "if (__builtin_expect(x % 4 == 1, 0)) { @ID_cold(x); x += @CALL; }",
     .helpers = "static OPAQUE __attribute__((cold)) void @ID_cold(unsigned x) { sink = @CALL; }"},
    // Never true, but the compiler must lay out a call that does not return.
    {.statement = "sink = x; if (sink != x) abort();"},
    {.statement = "x += @ID_sum(5, x, @K, x + 1, @K, x + 2);",
     .helpers = R"(static @FN unsigned @ID_sum(unsigned count, ...) {
  va_list list;
  va_start(list, count);
  unsigned x = 0;
  while (count-- > 0) x += va_arg(list, unsigned);
  va_end(list);
  return x + @CALL;
})"},
    {.statement = "x += @ID_take(x, @ID_make(x));",
     .helpers = R"(struct @ID_value { unsigned words[@BYTES % 9 + 1]; };
static @FN struct @ID_value @ID_make(unsigned x) { return (struct @ID_value){{@CALL}}; }
static @FN unsigned @ID_take(unsigned x, struct @ID_value value) {
  USE(&value);
  return value.words[0] + @CALL;
})",
     .bytes = 200},
    {.statement = "x += @ID_wide(x, sink, @K, sink, @K, sink, @K, sink, x + 1, x + 2);",
     .helpers = R"(static @FN unsigned @ID_wide(unsigned x, unsigned a, unsigned b, unsigned c,
    unsigned d, unsigned e, unsigned f, unsigned g, unsigned h, unsigned i) {
  x += @CALL;
  return x + a * b + c * d + e * f + g * h + i;
})"},
    {.statement = "x += @ID_recurse(x, x % 4);",
     .helpers = R"(static @FN unsigned @ID_recurse(unsigned x, unsigned depth) {
  if (depth == 0) return @CALL;
  x += @ID_recurse(x + 1, depth - 1);
  sink = x;
  return x;
})",
     .bytes = 1000},
    {.statement = "x += @ID_even(x, x % 4);",
     .helpers = R"(static unsigned @ID_odd(unsigned x, unsigned depth);
static NOINLINE unsigned @ID_even(unsigned x, unsigned depth) {
  return depth == 0 ? @CALL : @ID_odd(x + @K, depth - 1);
}
static NOINLINE unsigned @ID_odd(unsigned x, unsigned depth) {
  return depth == 0 ? x : @ID_even(x ^ @K, depth - 1);
})",
     .bytes = 1000},
    {.statement = "{ unsigned a[] = {x, @K, @K}; qsort(a, 3, sizeof *a, @ID_compare); x += a[1]; }",
     .helpers = R"(static @FN int @ID_compare(const void* left, const void* right) {
  unsigned x = *(const unsigned*)left, y = *(const unsigned*)right;
  sink = @CALL;
  return (x > y) - (x < y);
})",
     .repeats = 3,
     .bytes = 1000},
    // A handler may raise the signal again, so it must not be blocked.
    {.statement = R"({
    struct sigaction action = {.sa_handler = @ID_handler, .sa_flags = SA_NODEFER};
    sink = x;
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
  })",
     .helpers = R"(static @FN HANDLER void @ID_handler(int number) {
  unsigned x = sink + (unsigned)number;
  sink = @CALL;
})",
     .bytes = 12000},
    {.statement = "sink = x; x += @ID_catch();",
     .helpers = R"(static @FN __attribute__((noreturn)) void @ID_throw(unsigned x, jmp_buf place) {
  sink = @CALL;
  longjmp(place, 1);
}
static @FN unsigned @ID_catch(void) {
  jmp_buf place;
  if (setjmp(place) == 0) @ID_throw(sink, place);
  return sink;
})",
     .bytes = 1000},
};

constexpr Snippet kEndings[] = {
    {.statement = "return x;"},
    {.statement = "return @CALL;"},
    {.statement = "return x + @CALL;"},
    {.statement = "return x & 2 ? @CALL : @CALL;"},
    {.statement = "{ unsigned (*volatile f)(unsigned) = @TARGET; return f(x); }"},
};

}  // namespace

std::string_view Preamble() { return kPreamble; }
std::span<const Snippet> Statements() { return kStatements; }
std::span<const Snippet> Endings() { return kEndings; }
std::span<const std::string_view> Attributes() { return kAttributes; }

}  // namespace truestack
