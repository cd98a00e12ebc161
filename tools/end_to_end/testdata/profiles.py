"""Makes and compares profiles for profile_test.cc. The argument names a function here."""

import json
import struct
import sys
from collections import Counter
from pathlib import Path


def vary_periods() -> None:
    """Rewrites the periods in perf.data, which `truestack record` wrote."""
    data = bytearray(Path("perf.data").read_bytes())
    attributes, _, position, size = struct.unpack_from("<4Q", data, 24)
    (fields,) = struct.unpack_from("<Q", data, attributes + 24)
    assert fields & 0x100, "the samples have no periods"
    before_period = 8 + 8 * (fields & 0x102CF).bit_count()
    end, number = position + size, 0
    while position < end:
        kind, _, length = struct.unpack_from("<IHH", data, position)
        if kind == 9:
            number += 1
            struct.pack_into("<Q", data, position + before_period, 10 ** (number // 50 % 4))
        position += length
    Path("perf.data").write_bytes(data)


def fold_traces() -> None:
    """Turns the output of `pprof -traces` into sorted folded stacks."""
    stacks: Counter[str] = Counter()
    for trace in sys.stdin.read().split("-" * 11 + "+" + "-" * 55 + "\n")[1:-1]:
        lines = trace.splitlines()
        comm = next(line[13:] for line in lines if line[:11].strip() == "comm:")
        frames = [line for line in lines if line[10] != ":"]
        names = [line[13:].removesuffix(" (inline)") for line in reversed(frames)]
        stacks[";".join([comm, *names])] += int(frames[0].split()[0].removesuffix("ns"))
    print(*sorted(f"{stack} {weight}" for stack, weight in stacks.items()), sep="\n")


def compare_shares() -> None:
    """Holds the output of `perf report -t '|'` against the JSON in the file `ours`."""
    (event,) = json.loads(Path("ours").read_text())["events"]
    lines = [line for line in sys.stdin if line.count("|") == 3]
    rows = [[cell.strip() for cell in line.split("|")] for line in lines]
    perfs = {(module, name[4:]): (total, own) for total, own, module, name in rows}
    compared, differ = [], []
    for function in event["functions"]:
        if theirs := perfs.get((Path(function["module"]).name, function["name"])):
            compared.append(function["name"])
            for text, key in zip(theirs, ["total", "self"]):
                if abs(float(text.rstrip("%")) - function[key]["percent"]) > 0.01:
                    differ.append((function["name"], key, text, function[key]["percent"]))
    print("compared:", *compared, "differ:", differ)


globals()[sys.argv[1].replace("-", "_")]()
