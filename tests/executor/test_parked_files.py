"""What one release has parked, each later one must resume."""

import hashlib
import lzma
import secrets
import struct
from pathlib import Path

import pytest

from gpupool.cudaspec.generate import generate
from gpupool.wire.leases import Done, OpenParking, OpenTransfer, Park, Refused, RunTransfer, Sent, StartPlayer
from gpupool_agent.park_folder import FORMAT, HEADER
from tests.executor.shim import BLOCK, WINDOW, Shim, sized

MODULE, VARIABLE, STREAM, EVENT = 3, 4, 5, 6
ALIAS = 1 << 63 | VARIABLE << 40
PTX = b".version 8.0\n.target sm_75\n.address_size 64\n.global .align 8 .b8 counter[8];\n\0"
CONTENTS = {WINDOW + 8: b"a block", WINDOW + BLOCK - 7: b"its end", ALIAS: b"variable"}
# Of the calls' numbers and arguments. If it changes, so has the format.
TABLES = {1: "fa66da2dc8b59290"}


def parked_file(node):
    shim = Shim(node)
    calls = [
        ("gpMapBlock", struct.pack("<IxxxxQQ", 2, WINDOW, BLOCK)),
        ("gpLoadModule", struct.pack("<Ixxxx152x", MODULE) + sized(PTX)),
        ("gpFindVariable", struct.pack("<II", VARIABLE, MODULE) + b"counter\0"),
        ("cuStreamCreateWithPriority", struct.pack("<IIi", STREAM, 1, 0)),
        ("cuEventCreate", struct.pack("<II", EVENT, 0)),
        ("cuEventRecord", struct.pack("<II", EVENT, STREAM)),
        *(("gpUploadInline", struct.pack("<IxxxxQ", 0, at) + sized(text)) for at, text in CONTENTS.items()),
        ("cuCtxSynchronize", b""),
    ]
    with shim.lifeline:
        assert [shim.call(*call) for call in calls] == [0] * len(calls)
        before = set(node.home.rglob("*.parked"))
        shim.holder.ask(OpenParking, shim.executor)
        assert isinstance(shim.holder.ask(RunTransfer, shim.executor), Sent)
        assert shim.holder.ask(Park, [shim.executor]) == Done()
    (path,) = set(node.home.rglob("*.parked")) - before
    return path, (shim.holder.lease.secret, shim.executor)


@pytest.fixture(scope="module")
def parked(node):
    path, name = parked_file(node)
    return path, name, path.read_bytes()


def resume(node, parked, content):
    path, name, _ = parked
    path.write_bytes(content)
    shim, secret = Shim(node), secrets.token_hex(32)
    player = shim.holder.ask(StartPlayer, *name)
    if isinstance(player, Refused):
        return shim, player
    link = shim.holder.ask(OpenTransfer, shim.executor, "receive", secret).link
    shim.holder.ask(OpenTransfer, player.executor, "send", secret, link)
    return shim, shim.holder.ask(RunTransfer, player.executor)


@pytest.mark.parametrize("kept", [None, *(f"format-{number}.parked.xz" for number in range(1, FORMAT + 1))])
def test_a_file_of_any_format_resumes_whole(node, parked, kept):
    content = lzma.decompress(Path(__file__).with_name(kept).read_bytes()) if kept else parked[2]
    shim, outcome = resume(node, parked, content)
    with shim.lifeline:
        assert isinstance(outcome, Sent), outcome
        for address, text in CONTENTS.items():
            assert shim.call("gpDownloadInline", struct.pack("<IxxxxQQ", STREAM, address, len(text))) == 0
            assert shim.results == text
        assert shim.call("cuEventElapsedTime_v2", struct.pack("<II", EVENT, EVENT)) == 0


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (lambda content: content[:-20], "is damaged"),
        (lambda content: content.replace(b".version 8.0", b".version 8.1"), "is damaged"),
        (lambda content: content.replace(b"a block", b"a clock"), "differs from what was sent"),
        (lambda content: content.replace(HEADER, HEADER.replace(b"format ", b"format 9")), "a later version"),
    ],
    ids=["cut short", "a call", "memory", "later"],
)
def test_a_damaged_file_is_refused(node, parked, harm, reason):
    shim, outcome = resume(node, parked, harm(parked[2]))
    with shim.lifeline:
        assert reason in outcome.reason


def test_the_calls_are_those_of_the_format(tmp_path):
    generate(tmp_path)
    tables = b"".join((tmp_path / name).read_bytes() for name in ("senders.h", "maths_tables.h"))
    assert hashlib.sha256(tables).hexdigest()[:16] == TABLES[FORMAT], "see The file, in docs/parking.md"
