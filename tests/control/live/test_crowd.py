"""The crowd that the panel's benchmark runs against, at a small size."""

from collections import Counter

import psutil

from benchmarks.panel.crowd import crowded_pool
from gpupool.wire import api
from tests.control.live.harness import eventually


def test_a_small_crowd_has_every_oddity_and_obeys(capfd):
    with crowded_pool(12, 4, 30, churn=False) as crowd:

        def gpus():
            return {gpu.id: gpu for gpu in crowd.api.get("gpus", list[api.GpuView])}

        def sessions():
            return {each.id: each for each in crowd.api.get("sessions?all=true", list[api.SessionView])}

        def finished():
            return {each.id for each in sessions().values() if each.state == "finished"}

        states = {gpu.state for gpu in gpus().values()}
        assert states == {"free", "shared", "exclusive", "offline", "drained", "failed"}
        at_first = sessions()
        assert Counter(each.state for each in at_first.values()) == {"running": 26, "queued": 3, "parked": 1}

        idle = next(gpu for gpu in gpus().values() if gpu.state == "free")
        assert idle.load_percent == 0
        crowd.set_load(idle.id, 77)
        eventually(lambda: gpus()[idle.id].load_percent == 77)

        lasting = [at_first[each] for each in crowd.lasting]
        moved = next(each for each in lasting if each.details[0].pinned)
        parked, killed, *_ = (each for each in lasting if each is not moved and each.gpus == 1)
        crowd.api.tell(f"sessions/{moved.id}/moves", api.MoveRequest("local"))
        crowd.api.tell(f"sessions/{parked.id}/park", api.ParkRequest())
        crowd.api.tell(f"sessions/{killed.id}/kill", None)
        eventually(lambda: sessions()[moved.id].vgpus[0].local)
        eventually(lambda: sessions()[parked.id].state == "parked")
        eventually(lambda: finished() == {killed.id})

        crowd.set_churn(True)
        eventually(lambda: finished() - {killed.id} and sessions().keys() - at_first.keys())
        assert "lost" not in {each.state for each in sessions().values()}
    assert not psutil.pid_exists(crowd.server_pid)
    assert not psutil.pid_exists(crowd.stand_ins_pid)
    assert capfd.readouterr().err == ""
