"""For torchrun: data-parallel training over gloo, with both ranks on one GPU."""

import torch
from check import checkpoint
from common import batch, near, sgd, small_network, train_step
from sections import ROUNDS
from torch import distributed

distributed.init_process_group("gloo")
rank = distributed.get_rank()
model = torch.nn.parallel.DistributedDataParallel(small_network())
optimizer = sgd(model)
torch.manual_seed(rank)
for number in range(ROUNDS):
    if number and rank == 0:
        checkpoint()
    loss = train_step(model, optimizer, *batch())
    distributed.all_reduce(loss)
    weight = model.module[0].weight.detach()
    distributed.all_reduce(total := weight.clone())
    assert torch.equal(total, 2 * weight), "the ranks have drifted apart"
    if rank == 0:
        print(f"round {number}: {near(loss, weight)}", flush=True)
distributed.barrier()
distributed.destroy_process_group()
if rank == 0:
    print("ok")
