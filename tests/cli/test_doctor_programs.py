"""What `gpupool doctor` reads from programs' files."""

import random
import shutil
import subprocess
from contextlib import suppress

import pytest

from gpupool import native
from gpupool.doctor.program import check_program
from gpupool.errors import PoolError
from tests.support.builds import strip_beyond_recognition
from tools.toolkit import runtime_library

# Declared by hand, so that no test here waits for nvcc. One call is made, and one only has its address taken.
USES_RUNTIME = """
int cudaMalloc(void **, unsigned long), cudaIpcGetMemHandle(void *, void *);
int cudaDestroyExternalMemory(void *);
void *volatile kept;
int work(void *memory) {
  kept = cudaDestroyExternalMemory;
  return cudaMalloc(&memory, 4) ?: cudaIpcGetMemHandle(0, memory);
}
"""
LACKING = ["cudaDestroyExternalMemory", "cudaIpcGetMemHandle"]
CALLS_WORK = "int work(void *); int main(void) { return work(0); }"
STATIC_RUNTIME = runtime_library().with_name("libcudart_static.a")
LIBRARY = ("-shared", "-fPIC")


@pytest.fixture
def build(tmp_path):
    def compile_c(name, source, *flags):
        (tmp_path / "source.c").write_text(source)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        command = [
            "cc",
            "-O2",
            "source.c",
            "-o",
            name,
            "-Wl,--no-as-needed",
            *flags,
            "-pthread",
            "-ldl",
            "-lrt",
        ]
        subprocess.run(command, cwd=tmp_path, check=True)
        return tmp_path / name

    return compile_c


def problems(path):
    found = [finding for finding in check_program(str(path)) if finding.level == "problem"]
    assert all(finding.advice for finding in found)
    return found


def names(path):
    return sorted(name for finding in problems(path) for name in finding.names)


@pytest.mark.parametrize(
    "flags",
    [
        [runtime_library()],
        [STATIC_RUNTIME],
        [STATIC_RUNTIME, "-no-pie", "-fno-pie"],
        [STATIC_RUNTIME, *LIBRARY],
        [STATIC_RUNTIME, "-s"],
        [STATIC_RUNTIME, "-s", "-no-pie", "-fno-pie"],
    ],
    ids=["shared", "static", "fixed address", "static in a library", "stripped", "stripped and fixed"],
)
def test_only_the_unserved_calls_of_the_programs_own_code_are_named(build, flags):
    assert names(build("program", USES_RUNTIME + CALLS_WORK, *flags)) == LACKING


def test_a_program_whose_calls_are_all_served_is_said_to_be_and_is_not_run(build, tmp_path):
    source = f"""
        int cudaFree(void *), creat(const char *, int);
        __attribute__((constructor)) static void mark(void) {{ creat("{tmp_path}/ran", 0600); }}
        int main(void) {{ return cudaFree(0); }}
    """
    runtime, imports = check_program(str(build("program", source, STATIC_RUNTIME)))
    assert (runtime.level, imports.level) == ("ok", "ok") and "CUDA 13 linked in" in runtime.text
    assert not (tmp_path / "ran").exists()


def test_a_program_that_cannot_be_started_is_a_problem(build, tmp_path):
    (program := build("program", "int main(void) {}")).chmod(0o644)
    (script := tmp_path / "job").write_bytes(b"#!/bin/sh\r\n./program\r\n")
    assert [finding.text for finding in problems(program)] == ["program is not executable."]
    assert "Windows line ends" in problems(script)[0].text


def test_a_stripped_static_runtime_of_an_unknown_release_is_a_problem(build, tmp_path):
    program = build("program", USES_RUNTIME + CALLS_WORK, STATIC_RUNTIME)
    (finding,) = problems(strip_beyond_recognition(program, tmp_path / "bare"))
    assert "stripped" in finding.text and "-cudart shared" in finding.advice


def test_needed_libraries_are_followed_as_the_loader_would(build, tmp_path, monkeypatch):
    build("lib/libinner.so", USES_RUNTIME, *LIBRARY, runtime_library())
    build("lib/libouter.so", "", *LIBRARY, "-Llib", "-linner")
    link = ["-Llib", "-louter", "-Wl,-rpath,$ORIGIN/lib,--unresolved-symbols=ignore-all"]
    inherited = build("inherited", "int main(void) {}", *link, "-Wl,--disable-new-dtags")
    own = build("own", "int main(void) {}", *link, "-Wl,--enable-new-dtags")
    assert names(inherited) == LACKING
    assert all(finding.text.startswith("libinner.so ") for finding in problems(inherited))
    assert [finding.text for finding in problems(own)] == [
        "libouter.so needs libinner.so, which was not found."
    ]
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    assert names(own) == LACKING


def test_unserved_libraries_old_runtimes_and_unknown_imports_are_named(build):
    nccl, old, newer = (
        build(soname, source, *LIBRARY, f"-Wl,-soname,{soname}")
        for soname, source in [
            ("libnccl.so.2", ""),
            ("libcudart.so.11.0", ""),
            ("libcuda.so.1", "void cuOfTomorrow(void) {}"),
        ]
    )
    found = problems(
        build("program", "void cuOfTomorrow(void); int main() { cuOfTomorrow(); }", nccl, old, newer)
    )
    assert "needs NCCL" in found[0].text and "libcudart.so.11.0" in found[1].text
    assert [finding.names for finding in found] == [["libnccl.so.2"], [], ["cuOfTomorrow"]]


def test_a_maths_library_is_held_against_its_rows(build):
    source = "void cublasSgemm_v2(void) {} void cublasXtCreate(void) {}"
    user = (
        "void cublasSgemm_v2(void), cublasXtCreate(void); int main() { cublasSgemm_v2(); cublasXtCreate(); }"
    )
    served, old = (
        build(name, source, *LIBRARY, f"-Wl,-soname,{name}")
        for name in ("libcublas.so.12", "libcublas.so.11")
    )
    assert names(build("new", user, served)) == ["cublasXtCreate"]
    assert names(build("old", user, old)) == ["libcublas.so.11"]


def test_driver_imports_are_a_problem_and_nvml_imports_only_a_note(build):
    source = """
        int cuInit(int), cuIpcCloseMemHandle(long), nvmlInit_v2(void), nvmlDeviceSetComputeMode(void *, int);
        int main(void) { cuInit(0), cuIpcCloseMemHandle(0), nvmlInit_v2(), nvmlDeviceSetComputeMode(0, 0); }
    """
    findings = check_program(str(build("program", source, native.DRIVER_SHIM, native.NVML_SHIM)))
    assert [(finding.level, finding.names) for finding in findings] == [
        ("problem", ["cuIpcCloseMemHandle"]),
        ("note", ["nvmlDeviceSetComputeMode"]),
    ]


def test_of_a_script_only_the_interpreter_can_be_checked(tmp_path):
    script = tmp_path / "job"
    script.write_text("#!/usr/bin/env sh\n./program\n")
    (finding,) = check_program(str(script))
    assert finding.level == "note" and "only when it runs" in finding.text
    script.write_text("#!/usr/bin/env -S no-such-shell -e\n")
    assert "no-such-shell" in problems(script)[0].text


def test_bad_input_gets_a_clear_line(build, tmp_path):
    whole = build("program", "int main(void) {}").read_bytes()
    cases = {
        b"": "is empty",
        b"MZ\0\0": "not a Linux program",
        whole[:10]: "damaged or cut short",
        whole[: len(whole) // 2]: "damaged or cut short",
        whole[:-100]: "damaged or cut short",
        whole[:18] + b"\xb7\0" + whole[20:]: "built for AArch64",
        build("part.o", "", "-c").read_bytes(): "not linked yet",
    }
    for content, line in cases.items():
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(PoolError, match=line):
            check_program(str(tmp_path / "bad"))
    for name, line in {
        tmp_path: "is a folder",
        tmp_path / "nothing": "there is no file",
        "": "no file",
    }.items():
        with pytest.raises(PoolError, match=line):
            check_program(str(name))


def test_damaged_tables_raise_nothing_but_a_pool_error(build, tmp_path):
    whole, chance = build("libsmall.so", USES_RUNTIME, *LIBRARY, "-nostdlib").read_bytes(), random.Random(1)
    used = [place for place in range(4, len(whole)) if any(whole[place - 3 : place + 1])]
    judged = 0
    for _ in range(60):
        damaged = bytearray(whole)
        for place in chance.sample(used, 12):
            damaged[place] = chance.randrange(256)
        (tmp_path / "bad").write_bytes(damaged)
        with suppress(PoolError):
            judged += bool(check_program(str(tmp_path / "bad")))
    assert 0 < judged < 60


def test_a_name_is_looked_for_on_path(build, tmp_path, monkeypatch):
    shutil.move(build("made", USES_RUNTIME + CALLS_WORK, runtime_library()), tmp_path / "job")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert names("job") == LACKING
