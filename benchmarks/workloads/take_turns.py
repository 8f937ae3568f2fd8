"""take_turns.py JOB: runs as many steps of a job of models.py as each line of input says.

It answers each with a line of JSON.
"""

import ctypes
import json
import os
import sys
import time

import torch
from models import JOBS

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # libraries print too
torch.manual_seed(0)
step = JOBS[sys.argv[1]]()
# NVIDIA's driver lacks this function.
round_trips = getattr(ctypes.CDLL("libcuda.so.1"), "gpupool_round_trips", lambda: 0)
round_trips.restype = ctypes.c_uint64

for line in sys.stdin:
    times, values, before = [], [], round_trips()
    for _ in range(int(line)):
        start = time.perf_counter()
        values.append(step())
        times.append((time.perf_counter() - start) * 1e3)
    turn = {"pid": os.getpid(), "ms": times, "values": values}
    turn |= {"round_trips": round_trips() - before, "earlier_round_trips": before}
    print(json.dumps(turn), file=answers, flush=True)
