"""Asks for NCCL, with one rank."""

import torch
from torch import distributed

values = torch.ones(4).cuda()
print(f"sum: {values.sum().item()}", flush=True)
distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
distributed.all_reduce(values)
print(f"reduced: {values.sum().item()}")
distributed.destroy_process_group()
