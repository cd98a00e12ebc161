"""Run by gdb: times `stepi` and `backtrace` in the midst of the workload."""

import contextlib
import time

import gdb

STEPS = 1000

gdb.execute("set backtrace past-main on")
gdb.Breakpoint("Insert").ignore_count = 500
gdb.execute("continue")
gdb.execute("delete")
start = time.perf_counter()
for _ in range(STEPS):
    gdb.execute("stepi", to_string=True)
    # On s390x, gdb ends a whole backtrace with an error.
    with contextlib.suppress(gdb.error):
        gdb.execute("backtrace", to_string=True)
print("seconds per step:", (time.perf_counter() - start) / STEPS)
