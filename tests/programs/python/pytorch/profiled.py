"""Trains under torch.profiler, which asks CUPTI for the GPU's activity."""

from common import batch, sgd, small_network, train_step
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

model = small_network()
optimizer = sgd(model)
with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
    assert train_step(model, optimizer, *batch()).isfinite()
events = profiler.events()
assert any(event.name == "aten::convolution" for event in events)
print(f"GPU events: {sum(event.device_type == DeviceType.CUDA for event in events)}")
assert train_step(model, optimizer, *batch()).isfinite()
print("ok")
