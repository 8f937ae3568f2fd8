import os
import time
from pathlib import Path

from gpupool_agent.module_cache import DRAFT_SECONDS, MOST_BYTES, trim
from tests.support.pool import wait_until


def put(path, size, age):
    with path.open("wb") as file:
        file.truncate(size)
    os.utime(path, (time.time() - age,) * 2)


def test_the_least_recently_used_and_stale_drafts_go(tmp_path):
    (cache := tmp_path / "cache").mkdir()
    put(tmp_path / "elsewhere", 1000, age=9000)
    (cache / "link").symlink_to(tmp_path / "elsewhere")
    for name, age in {"a": 10, "b": 40, "c": 20, "d": 30, ".fresh": 50, ".stale": DRAFT_SECONDS + 10}.items():
        put(cache / name, 100, age)
    trim(cache, 300)
    assert sorted(path.name for path in cache.iterdir()) == [".fresh", "a", "c", "link"]


def test_an_agent_trims_the_cache_that_it_gives_executors(new_node):
    _, executor, lifeline = new_node.join().lease().start_local_executor()
    cache = Path(executor.environ()["GPUPOOL_MODULE_CACHE"])
    lifeline.close()
    assert cache.stat().st_mode & 0o777 == 0o700
    new_node.agent.terminate()
    new_node.agent.wait()
    put(cache / "old", MOST_BYTES, age=20)
    put(cache / "new", 1, age=10)
    new_node.launch()
    wait_until(lambda: not (cache / "old").exists(), "the cache to be trimmed")
    assert (cache / "new").exists()
