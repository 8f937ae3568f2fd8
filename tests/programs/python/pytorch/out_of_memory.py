"""Fills a GPU of 2 GiB, and works on after the error."""

import torch
from common import batch, sgd, small_network, train_step

PIECE = 256 << 20

free, total = torch.cuda.mem_get_info()
print(f"total: {total} {torch.cuda.get_device_properties(0).total_memory}")
held = [torch.ones(PIECE, dtype=torch.uint8, device="cuda")]
print(f"a piece is counted: {free - torch.cuda.mem_get_info()[0] >= PIECE}")
try:
    for _ in range(total // PIECE):
        held.append(torch.ones(PIECE, dtype=torch.uint8, device="cuda"))
except torch.OutOfMemoryError:
    print(f"out of memory past half: {len(held) * PIECE > total / 2}")
del held[1:]
torch.cuda.empty_cache()
model = small_network()
assert train_step(model, sgd(model), *batch()).isfinite()
assert held[0].min() == held[0].max() == 1
print("ok")
