"""For gdb, once attached: prints the machine frames at each call of Probe()."""

import tempfile
from collections.abc import Iterator

import gdb


def add_linux_feature() -> None:
    """On x86, gdb knows of libraries and signals only if the target has a register that QEMU lacks."""
    description = gdb.execute("maintenance print xml-tdesc", to_string=True) or ""
    if "org.gnu.gdb.i386.core" not in description:
        return
    name, bits = ("orig_rax", 64) if '"rax"' in description else ("orig_eax", 32)
    feature = (
        f'<feature name="org.gnu.gdb.i386.linux"><reg name="{name}" bitsize="{bits}"/></feature>'
    )
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(description.replace("</target>", feature + "</target>"))
        file.flush()
        gdb.execute(f"set tdesc filename {file.name}")
    # Loading the program again makes gdb look for its loader.
    program = gdb.current_progspace()
    assert program is not None
    gdb.execute(f"file '{program.filename}'")


def machine_frames() -> Iterator[gdb.Frame]:
    frame: gdb.Frame | None = gdb.newest_frame()
    while frame is not None:
        # gdb makes these up from debug information.
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            yield frame
        frame = frame.older()


add_linux_feature()
gdb.execute("set backtrace past-main on")
gdb.execute("handle SIGUSR1 SIGUSR2 SIGSEGV nostop noprint pass")
gdb.execute("break *((char*) Probe + $local_entry_offset)")
gdb.execute("continue")
while gdb.selected_inferior().pid != 0:
    print("chain:", *(f"{frame.pc():x}" for frame in machine_frames()))
    gdb.execute("continue")
