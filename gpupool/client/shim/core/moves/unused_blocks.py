"""Runs inside the program, for unused.c: lists what PyTorch's allocator holds as free, if that is in use."""

import struct
import sys

ranges: list[list[int]] = []
# PyTorch's graphs have pools of their own, whose free blocks their launches still use.
for segment in sorted(sys.modules["torch"].cuda.memory_snapshot(), key=lambda each: each["address"]):
    start = segment["address"]
    for block in segment["blocks"]:
        start = block.get("address", start)
        if block["state"] == "inactive" and tuple(segment["segment_pool_id"]) == (0, 0):
            if ranges and sum(ranges[-1]) == start:
                ranges[-1][1] += block["size"]
            else:
                ranges.append([start, block["size"]])
        start += block["size"]
answer = b"".join(struct.pack("<QQ", *each) for each in ranges)
