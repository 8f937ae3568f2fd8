"""timed_steps.py JOB [deterministic]: a job of models.py, under the orders of benchmarks/moves/stepper.py.

A step's value is its loss, or all of its tokens.
"""

import json
import os
import select
import sys
import time

import torch
import transformers
from models import JOBS

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # libraries print too
orders = os.fdopen(0, "rb", buffering=0)  # or select would miss what has been read ahead
texts = []
generate = transformers.GPT2LMHeadModel.generate


def generate_and_keep(*arguments, **options):
    texts.append(generate(*arguments, **options))
    return texts[-1]


transformers.GPT2LMHeadModel.generate = generate_and_keep
if sys.argv[2:] == ["deterministic"]:
    torch.use_deterministic_algorithms(True)
torch.manual_seed(0)
step = JOBS[sys.argv[1]]()

while order := orders.readline():
    endless = order == b"go\n"
    stamps, values = [time.monotonic()], []
    while not select.select([orders], [], [], 0)[0] if endless else len(values) < int(order):
        values.append(step())
        stamps.append(time.monotonic())
    if endless:
        orders.readline()
    # Fetched only now, so that the steps are as in models.py.
    values = [text.flatten().tolist() for text in texts] or values
    texts.clear()
    print(json.dumps({"stamps": stamps, "values": values}), file=answers, flush=True)
