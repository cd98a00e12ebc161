"""Calls C through libffi, and is called back through its closures, on two threads."""

import ctypes
import threading

libc = ctypes.CDLL("libc.so.6")
libm = ctypes.CDLL("libm.so.6")


class Quotient(ctypes.Structure):
    _fields_ = [("whole", ctypes.c_long), ("rest", ctypes.c_long)]


def work() -> None:
    pointer = ctypes.POINTER(ctypes.c_int)
    compare = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer)(lambda a, b: a[0] - b[0])
    numbers = (ctypes.c_int * 9)(5, 1, 7, 33, 99, 2, 8, 4, 6)
    libc.qsort(numbers, len(numbers), ctypes.sizeof(ctypes.c_int), compare)
    assert list(numbers) == sorted(numbers)

    text = ctypes.create_string_buffer(99)
    libc.snprintf(text, len(text), b"%d %s %d %d %d %d %d", 1, b"two", 3, 4, 5, 6, 7)
    assert text.value == b"1 two 3 4 5 6 7"
    libc.ldiv.restype = Quotient
    assert libc.ldiv(ctypes.c_long(7), ctypes.c_long(2)).rest == 1
    libm.pow.restype = ctypes.c_double
    assert libm.pow(ctypes.c_double(2), ctypes.c_double(10)) == 1024

    for name in "c_byte", "c_longlong", "c_float", "c_longdouble":
        kind = getattr(ctypes, name)
        assert ctypes.CFUNCTYPE(kind, kind, kind)(lambda a, b: a + b)(2, 3) == 5


work()
thread = threading.Thread(target=work)
thread.start()
thread.join()
