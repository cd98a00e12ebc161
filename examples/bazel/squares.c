// A program for x86_64 with no C library, so that its baseline is short.
static int square(int number) { return number * number; }

static int sum_of_squares(int last) {
  int sum = 0;
  for (int number = 1; number <= last; ++number) sum += square(number);
  return sum;
}

int main(void) { return sum_of_squares(3) - 14; }

__asm__(
    ".globl _start; .type _start, @function; _start: xor %ebp, %ebp; call main;"
    "mov %eax, %edi; mov $60, %eax; syscall; .size _start, . - _start");
