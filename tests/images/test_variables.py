import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from gpupool.images import ImageError, fatbin
from gpupool.images.variables import module_state
from tools.toolkit import nvcc

VARIABLES = ["$str", "_ZTV5Shape", "_ZZ5touchE5calls", "hidden", "scale", "table"]
SQUEEZE = ["-fatbin", "-Xfatbin", "-compress-all"]
BUILDS = {
    "ptx": ["-ptx"],
    "cubin": ["-cubin", "-arch=sm_90"],
    "newest cubin": ["-cubin", "-arch=sm_120"],
    "plain": ["-fatbin", "--compress-mode=none"],
    "zstd": [*SQUEEZE, "--compress-mode=size"],
    "lz4": [*SQUEEZE, "--compress-mode=speed"],
    "heap ptx": ["-ptx", "-DHEAP"],
    "heap cubin": ["-cubin", "-DHEAP"],
}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    output = tmp_path_factory.mktemp("images") / "image"
    built = {}
    for name, flags in BUILDS.items():
        nvcc(Path(__file__).with_name("state.cu"), *flags, "-o", output)
        built[name] = output.read_bytes()
    return built


@pytest.mark.parametrize("build", BUILDS)
def test_every_variable_is_found_once(images, build):
    state = module_state(images[build])
    assert sorted(state.variables) == VARIABLES
    assert state.uses_heap == build.startswith("heap")


@pytest.mark.parametrize(("build", "flag"), [("zstd", 0x8000), ("lz4", 0x2000)])
def test_compressed_entries_unpack(images, build, flag):
    entries = {entry.kind: entry for entry in fatbin.entries(images[build])}
    assert all(entry.flags & flag and entry.architecture == 75 for entry in entries.values())
    assert ".entry touch" in entries[fatbin.Kind.PTX].text()
    assert entries[fatbin.Kind.CUBIN].content().startswith(b"\x7fELF")


def test_declarations_that_nvcc_does_not_write():
    ptx = b"""/* .global .u32 commented; */ .version 8.0 .target sm_75
    .file 1 "a .global .u32 quoted; b"
    .global .u32 a, b[2][2] = {{1, 2}, {3, 4}}, c = 5; .visible .const.f32 d;
    .global .attribute(.managed) .align 4 .u32 e;
    .extern .global .u32 elsewhere;
    .shared .u32 tile;
    .entry k(.param .u64 .ptr .global .align 4 p) { .reg .u32 r; ld.global.u32 r, [a]; }\0"""
    assert module_state(ptx).variables == ["a", "b", "c", "d", "e"]


@pytest.mark.parametrize("build", ["zstd", "lz4"])
@pytest.mark.parametrize("size", [1, 1 << 20, 1 << 40])
def test_an_entry_that_lies_about_its_size_is_refused(images, build, size):
    image = bytearray(images[build])
    struct.pack_into("<Q", image, 16 + 56, size)
    with pytest.raises(ImageError, match="fatbin entry"):
        module_state(bytes(image))


@pytest.mark.parametrize("build", ["cubin", "plain", "zstd", "lz4"])
def test_damage_raises_nothing_but_image_errors(images, build):
    chance = random.Random(1)
    refused = 0
    for _ in range(500):
        image = bytearray(images[build])
        for _ in range(8):
            image[chance.randrange(chance.choice([128, len(image)]))] = chance.randrange(256)
        try:
            module_state(bytes(image[: chance.choice([None, chance.randrange(len(image))])]))
        except ImageError:
            refused += 1
    assert refused > 250


def test_the_command_answers_each_image_before_the_next(images):
    command = [sys.executable, "-m", "gpupool.images.variables"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:

        def ask(image):
            reader.stdin.write(struct.pack("<Q", len(image)) + image)
            reader.stdin.flush()
            return sorted(line.decode().strip() for line in iter(reader.stdout.readline, b"\n"))

        found = [f"variable {name}" for name in VARIABLES] + ["vtable _ZTV5Shape"]
        assert ask(images["zstd"]) == found
        assert ask(b"hello\0") == ["unreadable the image is not a fatbin, a cubin or PTX"]
        assert ask(images["heap ptx"] + b"\0") == ["uses malloc touch", *found]
        assert ask(b".version 8.0\n\0") == []
    assert reader.returncode == 0
