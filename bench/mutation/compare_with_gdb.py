"""Run by gdb: tells which mutants' tables give a false caller where the original's gives the true.

Beside the program is PROGRAM.questions. Its first line has the size of the red zone, and names the
registers to compare, SP first. Each other line has a mutant, its function, and the addresses at
which its rules differ. The true caller is the one that gdb sees as the function is entered.
"""

import pathlib

import gdb

# Of each instruction.
VISITS = 3


def caller_by(symbols: str, registers: list[str]) -> list[str]:
    gdb.execute(f"symbol-file {symbols}", to_string=True)
    try:
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        caller = frame.older()
        while caller.type() == gdb.TAILCALL_FRAME:
            caller = caller.older()
        values = [caller.read_register(name).format_string(format="x") for name in registers]
        return [hex(caller.pc()), *values]
    except (gdb.error, AttributeError):
        return [""] * (1 + len(registers))


def entry_of(function: str) -> int:
    address = int(gdb.parse_and_eval(f"(long) &'{function.split('.cold')[0]}'"))
    if "arm" in gdb.selected_inferior().architecture().name():
        return address & ~1
    # On ppc64le, a call from the same module skips the code that sets r2.
    first = gdb.selected_inferior().architecture().disassemble(address)[0]["asm"]
    return address + 8 if first.split()[0] in ("lis", "addis") and "r2," in first else address


def stop_at(address: int) -> gdb.Breakpoint:
    # On x86, gdb would take a stop at a software breakpoint for one at the byte before it.
    return gdb.Breakpoint(f"*{address:#x}", gdb.BP_HARDWARE_BREAKPOINT, internal=True)


def main() -> None:
    program = gdb.current_progspace().filename
    header, *lines = pathlib.Path(program + ".questions").read_text().splitlines()
    red_zone, *registers = header.split()
    asked: dict[int, set[str]] = {}
    entries: dict[int, int] = {}
    for mutant, function, *addresses in map(str.split, lines):
        for address in (int(word, 16) for word in addresses):
            asked.setdefault(address, set()).add(mutant)
            entries[address] = entry_of(function)
    for setting in ["confirm off", "backtrace past-main on", "breakpoint always-inserted on"]:
        gdb.execute("set " + setting)
    gdb.execute("handle all nostop noprint pass", to_string=True)

    stops = {address: stop_at(address) for address in {*asked, *entries.values()}}
    true_callers: dict[int, dict[int, list[str]]] = {entry: {} for entry in entries.values()}
    misleading: set[str] = set()
    while asked:
        gdb.execute("continue", to_string=True)
        if gdb.selected_thread() is None:
            break
        pc, sp = gdb.newest_frame().pc(), int(gdb.newest_frame().read_register("sp"))
        # As the frame of a profiler's signal would.
        gdb.selected_inferior().write_memory(sp - int(red_zone) - 1024, b"Z" * 1024)
        original = caller_by(program, registers)
        if pc in true_callers:
            live = {at: caller for at, caller in true_callers[pc].items() if at > sp}
            true_callers[pc] = live | {sp: original}
        if pc not in asked:
            continue
        callers = true_callers[entries[pc]]
        truth = callers.get(min((at for at in callers if at >= sp), default=0), original)
        for mutant in asked[pc] - misleading:
            values = zip(truth, original, caller_by(mutant, registers))
            if any(true == before != after for true, before, after in values):
                misleading.add(mutant)
                print("misleads:", mutant)
        asked = {
            address: mutants
            for address, mutants in asked.items()
            if stops[address].hit_count < VISITS and not mutants <= misleading
        }
        for address in stops.keys() - asked.keys() - {entries[address] for address in asked}:
            stops.pop(address).delete()
    print("all are compared")
    if gdb.selected_thread() is not None:
        gdb.execute("detach")


main()
