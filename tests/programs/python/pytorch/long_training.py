"""long_training.py [STEPS]: trains without a pause, by default until shortly after its input ends."""

import os
import select
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch
from common import batch, near, sgd, small_network, train_step

torch.use_deterministic_algorithms(True)
model = torch.nn.Sequential(small_network(), torch.nn.Dropout(0.1))
optimizer = sgd(model)
losses = []


def train(steps):
    for _ in range(steps):
        inputs = batch()[0]
        # Targets that can be learnt, so that the loss depends on every step before it.
        losses.append(train_step(model, optimizer, inputs, inputs[:, 0].mean(1)))


train(10)
print("checkpoint", flush=True)  # but it does not wait
if sys.argv[1:]:
    train(int(sys.argv[1]) - len(losses))
else:
    while not select.select([sys.stdin], [], [], 0)[0]:
        train(1)
    train(10)
print(f"steps: {len(losses)}")
print(f"losses: {near(torch.stack(losses))}")
print(f"last loss: {near(losses[-1])}")
print(f"weights: {near(model[0][0].weight, model[0][-1].weight)}")
print("ok")
