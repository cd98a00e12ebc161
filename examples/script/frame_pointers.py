#!/usr/bin/env python3
"""An unwinder for truestack to grade. It follows frame pointers on x86_64 and aarch64.

truestack check --unwinder engine,jsonl:examples/script/frame_pointers.py -- PROGRAM
"""

import base64
import json
import struct
import sys

for line in sys.stdin:
    sample = json.loads(line)
    registers = {name: int(value, 16) for name, value in sample["registers"].items()}
    stack = base64.b64decode(sample["stack"])
    frames = [{"address": sample["pc"]}]
    at = registers["bp" if sample["arch"] == "x86_64" else "x29"] - registers["sp"]
    while 0 <= at <= len(stack) - 16:
        record, return_address = struct.unpack_from("<QQ", stack, at)
        frames.append({"address": hex(return_address)})
        if record - registers["sp"] <= at:
            break
        at = record - registers["sp"]
    print(json.dumps({"frames": frames}), flush=True)
