#!/usr/bin/env python3
"""An unwinder for truestack to grade: it prints the kernel's frame-pointer chain of each sample.

truestack check --call-graph fp --unwinder engine,cmd:golden/check/peers/example_peer.py -- /bin/ls
"""

import json
import struct
import sys

RECORD_SAMPLE = 9
FIRST_MARKER = 2**64 - 4095  # From here up, a chain's entry only says whose frames follow.

with open(sys.argv[1], "rb") as recording:
    position, size = struct.unpack_from("<QQ", recording.read(56), 40)
    end = position + size
    recording.seek(position)
    while recording.tell() < end:
        kind, _, length = struct.unpack("<IHH", recording.read(8))
        body = recording.read(length - 8)
        if kind != RECORD_SAMPLE:
            continue
        # Every sample that truestack records starts with these fields.
        ip, pid, tid, time, period, depth = struct.unpack_from("<QIIQQQ", body)
        chain = [at for at in struct.unpack_from(f"<{depth}Q", body, 40) if at < FIRST_MARKER]
        frames: list[dict[str, object]] = [{"address": hex(at)} for at in chain or [ip]]
        # The chain skips the caller of any function that has no frame record, and does not show it.
        for caller in frames[1:]:
            caller["after_gap"] = True
        print(json.dumps({"time": time, "complete": False, "frames": frames}))
