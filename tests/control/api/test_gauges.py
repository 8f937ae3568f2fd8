"""How loads and temperatures get from the reports to the scheduler's snapshot."""

from gpupool.control.ledger import snapshot
from gpupool.control.readings import SUSTAINED_SECONDS, Readings
from gpupool.wire.nodes import Activity, GpuReport, Library, LibrarySetReport, Report


def report(load=0, memory=0, **card):
    gpu = GpuReport(0, "GPU-a", "Model A", "gpu", 1 << 30, load_percent=load, **card)
    return Report("host", 1, "proof", [gpu], ["lease"], activity={"lease": Activity(memory=memory)})


def test_every_change_of_the_gauges_is_told_and_a_steady_node_falls_silent():
    readings, known = Readings(), None
    wait = int(SUSTAINED_SECONDS) + 3
    reports = [*[report(10)] * wait, *[report(90)] * wait, report(5), *[report(90)] * wait]
    for second, each in enumerate([*reports, *[report(90, memory=7)] * wait]):
        readings.hear("node", each, second)
        latest, told = readings.of_node["node"], readings.take_new_gauges(8)
        if told or known is None:
            known = latest.gauges, latest.held
        assert known == (latest.gauges, latest.held)
    assert told == []
    assert latest.signs("GPU-a").load_percent == 90


def test_a_new_fault_or_library_counts_at_once():
    readings, with_library = Readings(), report(xid=79)
    with_library.library_sets = [LibrarySetReport("/lib", [Library("cublas", "13.0.2")])]
    news = []
    for second, each in enumerate([report(), report(50), report(xid=79), with_library]):
        readings.hear("node", each, second)
        news.append(bool(readings.new_facts))
        readings.new_facts.clear()
    assert news == [True, False, True, True]


def test_a_large_pools_gauges_are_taken_by_time_and_in_turn(pool, monkeypatch):
    monkeypatch.setattr(snapshot, "_SMALL_POOL", 2)
    monkeypatch.setattr(snapshot, "_GAUGES_A_SECOND", 2)
    agents = [pool.add_node(f"node{number}") for number in range(4)]
    pool.tick()
    for agent in agents:
        agent.change_gpu(load_percent=50)

    def loaded_after(seconds):
        pool.now += seconds
        pool.tick()
        return [gpu.node for gpu in pool.controller.books.snapshot.pool.gpus if gpu.load_percent]

    assert [loaded_after(0.25), loaded_after(0.25), loaded_after(0)] == [[], ["node0"], ["node0"]]
    assert loaded_after(3) == ["node0", "node1", "node2"]
    assert loaded_after(1) == ["node0", "node1", "node2", "node3"]
