"""From the older tools' options, variables and files to what is asked of the pool."""

import os
import re

import pytest

from gpupool.cli.run import run_options, run_parser
from gpupool.errors import PoolError
from gpupool.older_tools.mrcudaexec import read_arguments
from gpupool.wire.api import Rank

SERVERS = "node2@8308:1|100\nnode3@8308:0|0\n"
HINT = "mpi=3\npolicy=remote_only\nbatch_size=64\n"
DEVICES = {"RCUDA_DEVICE_COUNT": "2", "RCUDA_DEVICE_0": "node2@8308:1", "RCUDA_DEVICE_1": "10.0.0.3"}
MPIRUN = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "4", "PMIX_NAMESPACE": "77"}
AS_SAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "spaces": lambda text: "".join(f" \t{each}\xa0" if each in "@:|=\n" else each for each in text),
    "comments": lambda text: "# for a=b|c\n\n" + text.replace("\n", " # so|that=1\n  \n"),
    "capitals": str.upper,
    "quotes": lambda text: re.sub(r"(?<==).+|[^|\n]+(?=\|)", r'"\g<0>"', text),
}


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})
    return os.environ


@pytest.fixture
def saved(tmp_path, environment):
    def save(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        if name == "hint":
            environment["ASSEMBLY_HINT"] = name

    return save


def mrcudaexec(arguments=""):
    return read_arguments([*arguments.split(), "--", "program"])[0]


def run(arguments=""):
    parser = run_parser("")
    return run_options(parser, *parser.parse_args([*arguments.split(), "program"]))


def complaint(command, arguments=""):
    with pytest.raises(PoolError) as refusal:
        command(arguments)
    return str(refusal.value)


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_read_the_same_however_they_were_saved(saved, form):
    saved("servers", AS_SAVED[form](SERVERS))
    options = mrcudaexec("-f servers -n 2")
    assert [place.lower() for place in options.places] == ["node2:1", "node3:0"]
    assert options.thresholds == (100, 0)
    saved("hint", AS_SAVED[form](HINT))
    assert (run().policy, run().batch_size) == ("remote_only", 64)


@pytest.mark.parametrize("separator", "|;,\t")
def test_a_server_file_may_come_from_a_spreadsheet(saved, separator):
    saved("servers", "a@1:0|5|\n||\nb||\n".replace("|", separator))
    options = mrcudaexec("-f servers -n 2 --switch-threshold 9")
    assert (options.places, options.thresholds) == (("a:0", "b"), (5, 9))


def test_lines_are_dealt_out_in_turn_with_their_thresholds(saved):
    saved("servers", "a:1|5\n[fd00::2]@1:0\nc|0\n")
    options = mrcudaexec("--server-file servers --number-of-devices 5 --switch-threshold 9")
    assert options.places == ("a:1", "[fd00::2]:0", "c", "a", "[fd00::2]")
    assert (options.gpus, options.thresholds) == (5, (5, 9, 0, 5, 9))
    assert mrcudaexec("-f servers").places == ("a:1",)


def test_one_server_gives_its_gpus_in_order():
    options = mrcudaexec("-s node2 -n 3 -p 8308 -t ib --switch-threshold=7 --mhelper-path /x --memory 1G")
    assert (options.places, options.thresholds) == (("node2:0", "node2:1", "node2:2"), (7, 7, 7))
    assert (options.infiniband, options.memory, options.command) == (True, 1 << 30, ["program"])
    assert mrcudaexec("--server node2@8308:2 -n 2").places == ("node2:2", "node2:3")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("servers", "# none\n", "servers names no server"),
        (
            "servers",
            "a|1\n\nb|soon\n",
            "servers, line 3: the threshold takes a whole number from 0, not 'soon'",
        ),
        ("servers", "a|1,000\n", "line 1: the threshold takes a whole number from 0, not '1,000'"),
        ("servers", "a@http:0|1\n", "line 1: the port takes a whole number from 1 to 65535, not 'http'"),
        ("servers", "a:8308|1\n", "line 1: the GPU takes a whole number from 0 to 999, not '8308'"),
        ("servers", "a|1\r\na b|1\r\n", "line 2: 'a b' is not a server"),
        ("servers", "a|1\n".encode("utf-16"), "servers is not UTF-8 text"),
        pytest.param("servers", "#" * (1 << 21), "servers is longer than", id="long"),
        ("hint", "mpi=0\n# next\nColour=red\n", "hint, line 3: 'Colour' is not a key"),
        ("hint", "\npolicy=nearest\n", "line 2: policy takes local_first or remote_only, not 'nearest'"),
        ("hint", "batch_size=8193\n", "line 1: batch_size takes a whole number from 0 to 8192, not '8193'"),
        ("hint", "mpi=\n", "line 1: mpi takes a whole number from 0, not ''"),
        ("hint", "mpi=1\nmpi=1\nMPI=2\n", "line 3: mpi has another value on line 1"),
    ],
)
def test_a_fault_in_a_file_is_named_with_its_line(saved, name, text, words):
    saved(name, text)
    assert words in complaint(mrcudaexec, "-f servers" if name == "servers" else "")


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        ("-s a -f b", {}, "-s and -f both"),
        ("-f missing", {}, "cannot read 'missing' (No such file or directory). Check --server-file."),
        ("-s a -t RDMA", {}, "-t takes TCP or IB, not 'RDMA'"),
        ("-s a -n 17", {}, "-n takes a whole number from 1 to 16, not '17'. See `mrcudaexec --help`."),
        ("-s a -p 0", {}, "-p takes a whole number from 1 to 65535"),
        ("", {"ASSEMBLY_HINT": "."}, "Check ASSEMBLY_HINT"),
        ("", {"RCUDAPROTO": "UDP"}, "RCUDAPROTO takes TCP or IB"),
        ("", DEVICES | {"RCUDA_DEVICE_COUNT": "two"}, "RCUDA_DEVICE_COUNT takes a whole number from 1 to 16"),
        ("", DEVICES | {"RCUDA_DEVICE_COUNT": "3"}, "RCUDA_DEVICE_2 is not set"),
        ("", DEVICES | {"RCUDA_DEVICE_1": "a:b"}, "RCUDA_DEVICE_1: the GPU takes a whole number"),
    ],
)
def test_bad_options_and_variables(environment, arguments, variables, words):
    environment |= variables
    assert words in complaint(mrcudaexec, arguments)


@pytest.mark.parametrize(
    ("command", "arguments", "asked"),
    [
        (run, "", (2, ("node2:1", "10.0.0.3"), "auto")),
        (run, "--gpus 1", (1, ("node2:1",), "auto")),
        (run, "--node node3", (2, (), "auto")),
        (run, "--policy local_first", (2, (), "local_first")),
        (run, "--direct", (2, (), "auto")),
        (run, "--allocation a1", (None, (), "auto")),
        (mrcudaexec, "", (2, ("node2:1", "10.0.0.3"), "auto")),
        (mrcudaexec, "-s node3", (1, ("node3:0",), "auto")),
    ],
)
def test_options_come_before_rcudas_variables_and_those_before_the_hint(
    environment, saved, command, arguments, asked
):
    saved("hint", HINT)
    environment |= DEVICES
    options = command(arguments)
    assert (options.gpus, options.places, options.policy) == asked


def test_the_count_may_be_left_out_and_the_network_chosen(environment):
    environment |= {"RCUDA_DEVICE_0": " a ", "RCUDA_DEVICE_1": "b:0", "RCUDAPROTO": "IB"}
    assert (run().places, run().infiniband) == (("a", "b:0"), True)
    assert not mrcudaexec("-t TCP").infiniband


def test_a_batch_of_zero_is_the_largest_and_without_a_hint_there_is_no_limit(saved):
    assert run().batch_size == 0
    saved("hint", "batch_size=0 policy=local_first")
    assert (run().batch_size, run().policy, run("--policy auto").policy) == (8192, "local_first", "auto")


def test_a_launchers_ranks_are_a_job_unless_told_otherwise(environment, saved):
    environment |= MPIRUN
    assert run().rank == mrcudaexec().rank == Rank("ompi 77", 1, 4)
    for options in ([], ["--alone"], ["--lazy"]):
        assert read_arguments([*options, "--sock-path", "move", "program"])[1].name == "move.1"
    assert run("--alone").rank is None
    saved("hint", "mpi=0")
    assert run().rank is None


def test_equal_numbers_make_one_job_where_the_launcher_names_none(environment, saved):
    environment |= {"PMI_RANK": "2", "PMI_SIZE": "3"}
    assert run().rank is None
    jobs = []
    for number in (5, 5, 6):
        saved("hint", f"mpi={number}")
        assert (run().rank.number, run().rank.size) == (2, 3)
        jobs.append(run().rank.job)
    assert jobs[0] == jobs[1] != jobs[2]
