"""Drives a Jupyter kernel as a notebook does. The kernel keeps a model from cell to cell."""

import sys

from jupyter_client.manager import start_new_kernel
from sections import run_sections, section

FIRST_CELL = "from common import *; model = small_network(); optimizer = sgd(model)"
NEXT_CELL = "print(near(train_step(model, optimizer, *batch())))"


def execute(cell):
    printed = []

    def collect(message):
        if message["msg_type"] == "stream":
            text = message["content"]["text"]
            (printed.append if message["content"]["name"] == "stdout" else sys.stderr.write)(text)

    reply = client.execute_interactive(cell, output_hook=collect, allow_stdin=False, timeout=90)["content"]
    assert reply["status"] == "ok", reply.get("evalue")
    return "".join(printed).strip()


@section
def cells():
    execute(FIRST_CELL)
    while True:
        loss = execute(NEXT_CELL)
        assert loss.startswith("~"), loss
        yield loss


kernel, client = start_new_kernel(cwd=sys.path[0])
try:
    run_sections()
finally:
    client.stop_channels()
    kernel.shutdown_kernel()
