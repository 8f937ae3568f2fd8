"""Everyday eager PyTorch: training, inference, loading data, streams and files."""

import io

import torch
from common import batch, exact, near, randn, run_sections, sgd, small_network, train_step
from sections import section
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader, TensorDataset


@section
def random_numbers():
    generator = torch.Generator("cuda").manual_seed(1)
    while True:
        yield exact(torch.randn(1000, device="cuda", generator=generator))


@section
def training():
    model = small_network()
    optimizer = sgd(model)
    while True:
        yield near(*(train_step(model, optimizer, *batch()) for _ in range(3)), model[1].running_var)


@section
def training_with_cudnn_benchmark():
    model = small_network(width=24)  # other shapes, for which no plan is cached yet
    optimizer = sgd(model)
    while True:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
            losses = [train_step(model, optimizer, *batch()) for _ in range(3)]
        yield near(*losses)


@section
def inference():
    model = small_network().eval().to(memory_format=torch.channels_last)
    while True:
        with torch.inference_mode():
            output = model(batch()[0])
        yield near(output)


@section
def autocast_with_a_scaler():
    model = small_network()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    # So large a scale overflows, and the first steps are skipped.
    scaler = torch.amp.GradScaler("cuda", init_scale=2.0**24, backoff_factor=1 / 16)
    while True:
        for inputs, targets in (batch(), batch()):
            optimizer.zero_grad()
            with torch.autocast("cuda", torch.float16):
                loss = mse_loss(model(inputs), targets)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        yield f"{near(loss)} scale {scaler.get_scale()}"


@section
def loader_with_workers():
    data = TensorDataset(torch.randn(64, 3, 32, 32))
    loader = DataLoader(data, batch_size=8, num_workers=2, pin_memory=True, persistent_workers=True)
    while True:
        uploaded = []
        for (images,) in loader:
            assert images.is_pinned()
            uploaded.append(images.to("cuda", non_blocking=True))
        assert torch.equal(torch.cat(uploaded).cpu(), data.tensors[0])
        yield exact(sum(uploaded))


@section
def streams_and_events():
    producer, consumer = torch.cuda.Stream(), torch.cuda.Stream(priority=-1)
    start, ready = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    matrix, result = randn(512, 512) / 23, torch.empty(512, 512).pin_memory()
    start.record()
    while True:
        producer.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(producer):
            power = randn(512, 512)
            for _ in range(20):
                power = power @ matrix
            ready.record()
        with torch.cuda.stream(consumer):
            ready.wait()
            result.copy_(power @ power, non_blocking=True)
        consumer.synchronize()
        assert ready.query()
        assert start.elapsed_time(ready) > 0
        yield near(result)


@section
def save_and_load():
    model, inputs, file = small_network().eval(), batch()[0], io.BytesIO()
    torch.save(model.state_dict(), file)
    while True:
        state = torch.load(io.BytesIO(file.getvalue()))
        assert all(tensor.is_cuda for tensor in state.values())
        loaded = small_network().eval()
        loaded.load_state_dict(state)
        torch.testing.assert_close(loaded(inputs), model(inputs))
        yield exact(loaded[0].weight, loaded[-1].weight)


run_sections()
