"""Modules in the shapes that need more than one build: plugins, link inputs, and machine code."""

import subprocess

import pytest

from gpupool.images import fatbin
from tests.sessions.conftest import PROGRAMS
from tests.sessions.runs import Run
from tests.sessions.test_programs import run_natively
from tools.toolkit import build_program, nvcc, runtime_library

on_a_gpu = pytest.mark.parametrize("device", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)


def run_moving(pool, *command):
    run = Run(pool, *command)
    for to in ["local", "node3", "node2"]:
        if not run.reach_checkpoint():
            break
        run.move(to)
        run.go_on()
    run.finish_well()
    assert run.stderr == ""
    return run.stdout


def link_part(folder, macro, ending, *flags):
    output = folder / f"{macro.lower()}.{ending}"
    nvcc(PROGRAMS / "link_parts.cu", f"-D{macro}", "-rdc=true", *flags, "-o", output)
    return output


def test_libraries_with_kernels_come_and_go(pool, program, tmp_path):
    shared = ["-shared", "-Xcompiler", "-fPIC"]
    plugins = [
        build_program(PROGRAMS / "unloaded.cu", tmp_path / f"{step}.so", *shared, f"-DSTEP={step}")
        for step in (2, 3)
    ]
    run_moving(pool, program("unloads"), *plugins)


def test_thousands_of_fatbins_cost_nothing_until_they_are_used(pool, program):
    run = Run(pool, program("many_fatbins")).at_checkpoint()
    # One block of memory, and one module.
    assert (
        run.move("local").bytes
        < (2 << 20) + 2 * program("many_fatbins").with_suffix(".fatbin").stat().st_size
    )
    run.finish_well()


def test_fatbins_objects_and_libraries_are_linked(pool, device, program, tmp_path):
    library = tmp_path / "parts.a"
    members = [link_part(tmp_path, macro, "o", "-c") for macro in ("UNUSED", "LIBRARY")]
    subprocess.run(["ar", "rcs", library, *members], check=True)
    inputs = [link_part(tmp_path, "KERNEL", "fatbin", "-fatbin"), link_part(tmp_path, "OBJECT", "o", "-c")]
    command = [program("link_files"), *inputs, library]
    if device == "gpu":
        natively = run_natively(*command)
        assert natively.returncode == 0, natively.stderr
    assert run_moving(pool, *command).split() == ["51", "checkpoint", "62", "ok"]


def test_managed_variables_are_shared_by_two_gpus(pool, program):
    run = Run(pool, program("managed_variables"), node=None, options=["--gpus", 2]).at_checkpoint()
    run.move("local", vgpu=1)
    run.finish_well()


@on_a_gpu
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("managed_variables", []),
        ("managed_variables", ["-rdc=true"]),
        ("separate", ["-rdc=true", PROGRAMS / "separate_part.cu"]),
    ],
)
def test_machine_code_gives_its_native_results(pool, tmp_path, name, flags):
    built = build_program(PROGRAMS / f"{name}.cu", tmp_path / name, "-arch=native", *flags)
    assert run_moving(pool, built) == run_natively(built).stdout


@on_a_gpu
def test_a_kernel_launches_another_and_so_stays(pool, program, tmp_path):
    inputs = [link_part(tmp_path, "NESTED", "cubin", "-cubin", "-arch=native")]
    run = Run(pool, program("link_files"), *inputs, runtime_library().with_name("libcudadevrt.a"))
    reason = run.at_checkpoint().try_move("local").reason
    run.finish_well()
    assert run.stdout.split() == ["7", "checkpoint", "14", "ok"]
    assert "launch kernels" in reason


def test_a_large_module_is_thinned_and_sent_to_a_node_once(pool, program):
    def is_sent():
        run = Run(pool, program("large_module"), options=["--stats"])
        run.finish_moved(["node3"])
        return " gpLoadModule" in run.stderr

    def cached():
        return {file for file in pool.home.rglob("?" * 32) if file.read_bytes().startswith(fatbin.MAGIC)}

    before = cached()
    assert is_sent()
    (file,) = cached() - before
    image = file.read_bytes()
    kinds = sorted(entry.kind for entry in fatbin.entries(image))
    assert kinds == [fatbin.Kind.PTX, fatbin.Kind.CUBIN]
    assert not is_sent()
    file.write_bytes(image[:-8] + b"damaged!")
    assert is_sent()
    assert file.read_bytes() == image
