import pytest

from tests.cpu_device.device import CudaError, launch_call

WILD = 0x1234_0000_0000


def assert_fails_for_good(module, error, *launch, **shape):
    module.launch(*launch, **shape)
    assert module.device.status("cuCtxSynchronize") == error
    assert module.device.status("cuMemAlloc_v2", "Q", 4) == error


@pytest.mark.parametrize("address", [0, WILD, 2**63, 2**64 - 4])
def test_a_wild_store(device, build, address):
    assert_fails_for_good(device.load(build("faults")), "ILLEGAL_ADDRESS", "store", address)


def test_a_store_to_freed_memory(cpu, build):
    freed = cpu.array("i", [0])
    cpu.call("cuMemFree_v2", freed.address)
    assert_fails_for_good(cpu.load(build("faults")), "ILLEGAL_ADDRESS", "store", freed)


def test_a_store_to_the_hosts_own_memory_changes_nothing(cpu, build):
    module = cpu.load(build("faults"))
    before = cpu.peek(module.handle, 4)
    assert_fails_for_good(module, "ILLEGAL_ADDRESS", "store", module.handle)
    assert cpu.peek(module.handle, 4) == before


def test_a_misaligned_store(device, build):
    address = device.array("i", [0, 0]).address + 2
    assert_fails_for_good(device.load(build("faults")), "MISALIGNED_ADDRESS", "store", address)


def test_a_fault_stops_the_threads_that_wait_for_it(device, build):
    launch = ("store_while_others_wait", WILD, device.array("i", [0]))
    assert_fails_for_good(device.load(build("faults")), "ILLEGAL_ADDRESS", *launch, grid=9, block=128)


@pytest.mark.parametrize("kernel", ["index_shared", "index_local"])
@pytest.mark.parametrize("index", [-1, 1 << 20])
def test_an_index_outside_shared_or_local_memory(cpu, build, kernel, index):
    assert_fails_for_good(cpu.load(build("faults")), "ILLEGAL_ADDRESS", kernel, index, cpu.array("i", [0]))


@pytest.mark.parametrize("kernel", ["recurse", "recurse_without_locals"])
def test_a_stack_overflow(cpu, build, kernel):
    assert_fails_for_good(cpu.load(build("faults")), "ILLEGAL_ADDRESS", kernel, 10**8, cpu.array("i", [0]))
    assert cpu.stderr.startswith(f"gpupool: the kernel {kernel} ran out of stack.")


def test_a_higher_stack_limit_allows_deeper_recursion(cpu, build):
    out = cpu.array("i", [0])
    cpu.call("cuCtxSetLimit", 0, 400_000)
    cpu.load(build("faults")).run("recurse", 10_000, out)
    assert cpu.read(out) == [5000]


def test_a_call_through_a_wild_pointer(cpu, build):
    assert_fails_for_good(cpu.load(build("faults")), "INVALID_PC", "call", WILD, cpu.array("i", [0]))


def test_printf_of_a_wild_string(cpu, build):
    assert_fails_for_good(cpu.load(build("faults")), "ILLEGAL_ADDRESS", "print", WILD)
    assert cpu.stdout == ""


def test_a_trap(device, build):
    assert_fails_for_good(device.load(build("faults")), "LAUNCH_FAILED", "give_up")


def test_a_failed_assertion(device, build):
    assert_fails_for_good(device.load(build("faults")), "ASSERT", "check", 2, block=4)
    assert [line.split(": ", 1)[1] for line in sorted(device.stderr.splitlines())] == [
        f"void check(long): block: [0,0,0], thread: [{x},0,0] Assertion `threadIdx.x < limit` failed."
        for x in (2, 3)
    ]


def test_work_queued_behind_a_fault_does_not_run(cpu, build):
    module, host = cpu.load(build("faults")), cpu.call("cuMemHostAlloc", "Q", 12, 0)
    module.launch("wait_for", host, host + 4)
    module.launch("store", WILD)
    module.launch("store", host + 8)
    cpu.poke(host, b"\1")
    assert cpu.status("cuCtxSynchronize") == "ILLEGAL_ADDRESS"
    assert cpu.peek(host + 4, 8) == b"\1" + bytes(7)


def test_a_deadlock_is_an_error(cpu):
    ptx = b""".version 8.0 .target sm_75 .address_size 64
    .entry stuck() { .reg .u32 warp; mov.u32 warp, %warpid; bar.sync warp; }"""
    assert_fails_for_good(cpu.load(ptx), "LAUNCH_FAILED", "stuck", block=64)
    assert cpu.stderr.startswith("gpupool: the kernel stuck is deadlocked")


def test_the_heap_runs_out_and_is_used_again(cpu, build):
    counts = cpu.array("i", [0, 0])
    cpu.call("cuCtxSetLimit", 2, 5 << 20)
    cpu.load(build("faults")).run("exhaust_heap", counts)
    assert cpu.read(counts) == [5, 5]
    assert cpu.status("cuCtxSetLimit", 2, 9 << 20) == "INVALID_VALUE"


def test_a_texture_that_does_not_exist_is_an_illegal_address(cpu, build):
    with pytest.raises(CudaError, match="ILLEGAL_ADDRESS"):
        cpu.load(build("faults")).run("fetch_texel", 7, cpu.array("i", [0]))


def test_a_missing_instruction_refuses_only_its_kernel(cpu, build):
    module, out = cpu.load(build("faults")), cpu.array("i", [0])
    for _ in range(2):
        assert cpu.status(*launch_call(module.kernel("add_video"), out)) == "NOT_SUPPORTED"
    assert cpu.stderr == (
        "gpupool: the CPU device cannot run the kernel add_video: "
        "it uses the instruction vadd.u32.u32.u32. Run it on a GPU.\n"
    )
    module.run("store", out)
    assert cpu.read(out) == [1]


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("cvt.rna.tf32.f32 r, r;", "the instruction cvt.rna.tf32.f32"),
        ("min.xorsign.abs.f32 r, r, r;", "the instruction min.xorsign.abs.f32"),
        ("mov.u32 r, %clusterid.x;", "the register %clusterid.x"),
        ("call elsewhere;", "the external function elsewhere"),
    ],
)
def test_what_is_missing_is_named(cpu, code, named):
    ptx = f""".version 8.0 .target sm_90 .address_size 64
    .extern .func elsewhere; .entry k() {{ .reg .b32 r; {code} }}"""
    with pytest.raises(CudaError, match="NOT_SUPPORTED"):
        cpu.load(ptx.encode()).run("k")
    assert f"it uses {named}." in cpu.stderr
