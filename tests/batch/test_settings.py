"""What the hooks read: their settings, Slurm's lists, and the holds."""

import os

import pytest

from gpupool.batch import lending
from gpupool.batch.settings import read_settings
from gpupool.batch.slurm_queries import licenses_in
from gpupool.errors import PoolError
from gpupool.wire.holds import BatchFolder, Hold


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUPOOL_BATCH_SETTINGS", str(tmp_path / "batch.toml"))
    (tmp_path / "batch.toml").touch(0o640)
    return tmp_path / "batch.toml"


def test_a_file_reads_the_same_as_an_editor_may_save_it(file):
    file.write_text('url = "http://head:8470"\ntoken = "secret"\nleave-within = "2min"\n')
    clean = read_settings()
    file.write_bytes(
        b'\xef\xbb\xbfURL="http://head:8470"\r\n\r\ntoken = " secret" # ours\r\nLeave_Within="120s"'
    )
    assert read_settings() == clean and clean.leave_within == 120 and "secret" not in repr(clean)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('tokn = "secret"', "unknown field `tokn`"),
        ('wait = "5"', "without a unit"),
        ("wait = 600", "without a unit"),
        ('token = "secret"\nToken = "other"', "token is given twice"),
        ('gpus = [0, "0"]', "the GPU 0 is given twice"),
        ("token = secret", "line 1"),
    ],
)
def test_a_mistake_is_named_without_the_token(file, text, cause):
    file.write_text(text)
    with pytest.raises(PoolError, match=cause) as caught:
        read_settings()
    assert "secret" not in str(caught.value)


def test_a_token_that_all_can_read_is_refused(file):
    file.write_text('url = "http://head:8470"\ntoken = "secret"')
    file.chmod(0o644)
    with pytest.raises(PoolError, match="every user can read"):
        read_settings().pool()


@pytest.mark.parametrize(
    ("listed", "count"),
    [
        ("(null)", 0),
        ("gpupool", 1),
        ("a:5,gpupool:3", 3),
        ("gpupool@db:2;a", 2),
        ("gpupool2:4,mygpupool", 0),
        ("gpupool: 2,gpupool:+3,", 5),
    ],
)
def test_licenses_are_counted(listed, count):
    assert licenses_in(listed) == count


@pytest.mark.parametrize(
    ("named", "uuids"),
    [
        (("1",), {"GPU-b"}),
        (("GPU-A",), {"GPU-a"}),
        (("GPU-A", "GPU-z"), {"GPU-a", "GPU-b"}),
        (("/dev/nvidia1",), {"GPU-a", "GPU-b"}),
        (("7",), {"GPU-a", "GPU-b"}),
        (None, {"GPU-a", "GPU-b"}),
    ],
)
def test_a_hold_in_doubt_takes_every_gpu(named, uuids):
    assert Hold(named, 0).uuids({0: "GPU-a", 1: "GPU-b"}) == uuids


def test_a_jobs_id_cannot_lead_out_of_the_folder(tmp_path):
    with pytest.raises(PoolError, match="not a job's id"):
        BatchFolder(tmp_path).forget("1/../../lent.json")


def test_a_sync_spares_a_job_that_began_after_the_list_was_made(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUPOOL_AGENT_SOCKET", str(tmp_path / "no-agent"))
    folder = BatchFolder(tmp_path / "run")
    for job, written_at in (("1", 10), ("2", 10), ("3", 30)):
        folder.hold(job, Hold(None, 0))
        os.utime(folder.path / "holds" / job, (written_at, written_at))
    assert not lending.synchronise(folder, ["2"], 20, lambda job: None)
    assert (folder.jobs(), folder.lent()) == ({"2", "3"}, None)
