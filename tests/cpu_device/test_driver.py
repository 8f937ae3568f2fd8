"""The device, its memory, streams and events."""

import struct

import pytest

from tests.cpu_device.device import launch_call

MIB = 1 << 20
WINDOW = 0x2000_0000_0000
DEVICE_MEMORY = struct.pack("iiii16x", 1, 0, 1, 0)  # CUmemAllocationProp
READ, READ_WRITE = (struct.pack("iii", 1, 0, flags) for flags in (1, 3))  # CUmemAccessDesc
NON_BLOCKING, DISABLE_TIMING = 1, 2


def map_block(device, address, size, access=READ_WRITE):
    handle = device.call("cuMemCreate", "Q", size, DEVICE_MEMORY, 0)
    device.call("cuMemMap", address, size, 0, handle, 0)
    device.call("cuMemRelease", handle)
    device.call("cuMemSetAccess", address, size, access, 1)


def reserve_window(device):
    assert device.call("cuMemAddressReserve", "Q", 4 << 40, 0, WINDOW, 0) == WINDOW


def test_it_says_what_it_is(cpu):
    assert cpu.call("cuDeviceGetName", "19s", 19, 0) == b"gpupool CPU device\0"
    assert cpu.call("cuDeviceGetUuid_v2", "16s", 0) == bytes(range(16))
    assert cpu.call("cuDeviceTotalMem_v2", "Q", 0) == 1 << 30
    assert cpu.call("cuDriverGetVersion", "i") == 13000
    major, minor, warp_size, memory_clock = 75, 76, 10, 36
    values = [
        cpu.call("cuDeviceGetAttribute", "i", each, 0) for each in (major, minor, warp_size, memory_clock)
    ]
    assert values == [7, 5, 32, 0]
    assert cpu.status("cuDeviceGet", "i", 1) == "INVALID_DEVICE"


def test_calls_need_initialisation_and_a_context(open_device, library):
    device = open_device(library, started=False)
    assert device.status("cuDeviceGet", "i", 0) == "NOT_INITIALIZED"
    device.call("cuInit", 0)
    assert device.status("cuMemAlloc_v2", "Q", 4) == "INVALID_CONTEXT"


@pytest.mark.parametrize("setting", ["GPUPOOL_CPU_MEMORY", "GPUPOOL_CPU_UUID"])
def test_a_bad_setting_is_named(open_device, setting):
    device = open_device(started=False, **{setting: "CPU-1"})
    assert device.status("cuInit", 0) == "INVALID_VALUE"
    assert setting in device.stderr


def test_kernels_and_copies_cross_from_one_mapping_to_the_next(device, build):
    reserve_window(device)
    map_block(device, WINDOW, 2 * MIB)
    map_block(device, WINDOW + 2 * MIB, 4 * MIB)
    border, module = WINDOW + 2 * MIB, device.load(build("faults"))
    device.call("cuMemcpyHtoDAsync_v2", border - 4, struct.pack("2i", 10, 20), 8, 0)
    module.run("add_one", border)
    assert device.read_bytes(border - 4, 8) == struct.pack("2i", 10, 21)
    device.call("cuMemUnmap", border, 4 * MIB)
    module.launch("add_one", border)
    assert device.status("cuCtxSynchronize") == "ILLEGAL_ADDRESS"


def test_read_only_memory_cannot_be_written(cpu, build):
    reserve_window(cpu)
    map_block(cpu, WINDOW, 2 * MIB, READ)
    assert cpu.read_bytes(WINDOW, 4) == bytes(4)
    cpu.load(build("faults")).launch("store", WINDOW)
    assert cpu.status("cuCtxSynchronize") == "ILLEGAL_ADDRESS"


def test_memory_counts_until_it_is_unmapped(cpu):
    reserve_window(cpu)
    map_block(cpu, WINDOW, 1000 * MIB)
    assert cpu.call("cuMemGetInfo_v2", "Q", "Q") == [24 * MIB, 1024 * MIB]
    assert cpu.status("cuMemCreate", "Q", 26 * MIB, DEVICE_MEMORY, 0) == "OUT_OF_MEMORY"
    assert cpu.status("cuMemAlloc_v2", "Q", 25 * MIB) == "OUT_OF_MEMORY"
    cpu.call("cuMemUnmap", WINDOW, 1000 * MIB)
    cpu.call("cuMemFree_v2", cpu.call("cuMemAlloc_v2", "Q", 1024 * MIB))
    assert cpu.call("cuMemGetInfo_v2", "Q", "Q") == [1024 * MIB, 1024 * MIB]


def test_bad_addresses_and_sizes_are_refused_at_once(cpu):
    reserve_window(cpu)
    map_block(cpu, WINDOW, 4 * MIB)
    end, handle = WINDOW + 4 * MIB, cpu.call("cuMemCreate", "Q", 2 * MIB, DEVICE_MEMORY, 0)
    calls = [
        ("cuMemCreate", "Q", MIB, DEVICE_MEMORY, 0),
        ("cuMemMap", WINDOW + 2 * MIB, 2 * MIB, 0, handle, 0),
        ("cuMemMap", WINDOW - 2 * MIB, 2 * MIB, 0, handle, 0),
        ("cuMemSetAccess", WINDOW, 6 * MIB, READ_WRITE, 1),
        ("cuMemUnmap", WINDOW, 2 * MIB),
        ("cuMemFree_v2", WINDOW),
        ("cuMemFreeHost", WINDOW),
        ("cuMemHostRegister_v2", 4096, 4096, 0),
        ("cuMemcpyHtoDAsync_v2", end - 4, bytes(8), 8, 0),
        ("cuMemcpyDtoHAsync_v2", "Q", 0, 8, 0),
        ("cuMemcpyAsync", WINDOW, WINDOW, 2**64 - 1, 0),
        ("cuMemsetD32Async", WINDOW + 2, 0, 1, 0),
        ("cuMemsetD32Async", WINDOW, 0, 2**62, 0),
    ]
    assert {call: cpu.status(*call) for call in calls} == dict.fromkeys(calls, "INVALID_VALUE")
    assert cpu.status("cuCtxSynchronize") == "SUCCESS"


def test_memsets_and_copies(shared_device):
    device = shared_device
    large = bytes(range(251)) * 4000
    first, second = (device.call("cuMemAlloc_v2", "Q", len(large)) for _ in range(2))
    device.call("cuMemcpyHtoDAsync_v2", first, large, len(large), 0)
    device.call("cuMemsetD8Async", first + 1, 0xAA, 1, 0)
    device.call("cuMemsetD16Async", first + 2, 0xBBCC, 3, 0)
    device.call("cuMemsetD32Async", first + 12, 0x11223344, 2, 0)
    device.call("cuMemcpyAsync", second, first, len(large), 0)
    start = bytes.fromhex("00aa ccbbccbbccbb 08090a0b 4433221144332211")
    assert device.read_bytes(second, len(large)) == start + large[len(start) :]


def test_registered_memory_is_visible_only_while_registered(cpu, build):
    module = cpu.load(build("faults"))
    host = cpu.call("posix_memalign", "Q", 64, 64)
    cpu.call("cuMemHostRegister_v2", host, 64, 0)
    assert cpu.status("cuMemHostRegister_v2", host + 60, 8, 0) == "HOST_MEMORY_ALREADY_REGISTERED"
    module.run("store", host + 60)
    assert cpu.peek(host + 60, 4) == struct.pack("i", 1)
    cpu.call("cuMemHostUnregister", host)
    assert cpu.status("cuMemHostUnregister", host) == "HOST_MEMORY_NOT_REGISTERED"
    module.launch("store", host)
    assert cpu.status("cuCtxSynchronize") == "ILLEGAL_ADDRESS"


def test_work_waits_in_order_behind_a_running_kernel(device, build):
    module, values = device.load(build("faults")), device.array("i", [0, 0])
    flag = device.call("cuMemHostAlloc", "Q", 8, 2)
    device.poke(flag, bytes(8))
    stream, follower, idle = (
        device.call("cuStreamCreateWithPriority", "Q", NON_BLOCKING, 0) for _ in range(3)
    )
    start, end = (device.call("cuEventCreate", "Q", 0) for _ in range(2))
    device.call("cuEventRecord", start, stream)
    module.launch("wait_for", flag, values, stream=stream)
    device.call("cuEventRecord", end, stream)
    device.call("cuStreamWaitEvent", follower, end, 0)
    device.call("cuMemcpyHtoDAsync_v2", values.address + 4, struct.pack("i", 9), 4, follower)
    device.call("cuMemcpyDtoHAsync_v2", flag + 4, values.address, 4, follower)

    assert [device.status("cuStreamQuery", each) for each in (stream, follower)] == ["NOT_READY"] * 2
    assert device.status("cuEventQuery", end) == "NOT_READY"
    assert device.status("cuEventElapsedTime_v2", "f", start, end) == "NOT_READY"
    assert device.status("cuStreamSynchronize", idle) == "SUCCESS"
    device.call("cuStreamDestroy_v2", stream)

    device.poke(flag, b"\7")
    device.call("cuStreamSynchronize", follower)
    assert device.peek(flag + 4, 4) == struct.pack("i", 7)
    assert device.read(values) == [7, 9]
    assert device.call("cuEventElapsedTime_v2", "f", start, end) > 0


def test_only_recorded_timing_events_have_a_time(shared_device):
    device = shared_device
    timed, untimed, unused = (device.call("cuEventCreate", "Q", flags) for flags in (0, DISABLE_TIMING, 0))
    for event in (timed, untimed):
        device.call("cuEventRecord", event, 0)
        device.call("cuEventSynchronize", event)
    assert device.status("cuEventQuery", unused) == "SUCCESS"
    for event in (untimed, unused):
        assert device.status("cuEventElapsedTime_v2", "f", timed, event) == "INVALID_HANDLE"


def test_a_streams_priority_is_clamped(shared_device):
    _, greatest = shared_device.call("cuCtxGetStreamPriorityRange", "i", "i")
    stream = shared_device.call("cuStreamCreateWithPriority", "Q", NON_BLOCKING, -100)
    assert shared_device.call("cuStreamGetPriority", stream, "i") == greatest
    assert shared_device.call("cuStreamGetFlags", stream, "I") == NON_BLOCKING


def test_many_threads_overfill_the_queue_and_nothing_is_lost(device, build):
    kernel, total = device.load(build("faults")).kernel("add_one"), device.array("i", [0])
    script = [
        ("cuCtxSetCurrent", device.context),
        *[launch_call(kernel, total, grid=8, block=512)] * 800,
        ("cuStreamSynchronize", 0),
    ]
    assert {status for calls in device.run_scripts(*[script] * 4) for status, _ in calls} == {0}
    assert device.read(total) == [4 * 800 * 8 * 512]
