"""The ranks of a job get their GPUs together."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from gpupool.control.attendance import SILENT_SECONDS
from gpupool.control.ledger.gangs import ARRIVAL_SECONDS
from gpupool.control.models import Lease, Quota, Session
from gpupool.scheduling.holds import PATIENCE_SECONDS
from tests.control.api.harness import GIB, ok, refused

pytestmark = pytest.mark.usefixtures("node1", "node2")


def arrive(caller, number, size=2, job="launch", may_take_turns=False, **wishes):
    rank = {"job": job, "number": number, "size": size, "may_take_turns": may_take_turns}
    return caller.run(rank=rank, **{"wait": True, **wishes})


def launch(caller, size=2, job="launch", **wishes):
    return [ok(arrive(caller, number, size, job, **wishes))["id"] for number in range(size)]


def gpus(caller, ranks):
    return [gpu for rank in ranks for gpu in caller.places(rank)]


def states(caller, ranks):
    return {caller.session(rank)["state"] for rank in ranks}


def reasons(caller, ranks):
    return {caller.session(rank)["queue"]["reason"] for rank in ranks}


def ask(caller, rank, **request):
    return caller.post(f"sessions/{rank}/placement", **request)


def test_none_has_a_gpu_until_all_have_arrived(owner, other, pool, node1):
    early = [ok(arrive(owner, number, 4)) for number in (2, 0)]
    ok(arrive(other, 1, 4))
    assert [(each["granted"], each["quiet"]) for each in early] == [(False, False), (False, True)]
    assert reasons(owner, [each["id"] for each in early]) == {"2 of 4 ranks have arrived"}
    assert not node1.leases
    pool.restart()
    late = [ok(arrive(owner, number, 4, local_proof="proof of node2")) for number in (1, 3)]
    assert [each["granted"] for each in late] == [False, True]
    ranks = [each["id"] for each in (early[1], late[0], early[0], late[1])]
    assert gpus(owner, ranks) == ["node1:0", "node2:0", "node1:0", "node2:0"]
    assert [owner.session(rank)["job"] for rank in ranks] == [
        {"id": ranks[0], "rank": number, "size": 4} for number in range(4)
    ]
    assert ok(owner.post(f"sessions/{ranks[1]}/moves", to="node1"))["destination"] == "node1:0"


def test_two_jobs_that_arrive_in_turns_never_hold_a_part_each(owner, pool):
    a0, b0, b1, a1 = (
        ok(arrive(owner, number, job=job, exclusive=True))["id"]
        for job, number in [("a", 0), ("b", 0), ("b", 1), ("a", 1)]
    )
    assert (states(owner, [b0, b1]), states(owner, [a0, a1])) == ({"running"}, {"queued"})
    owner.end(b1)
    pool.tick()
    assert reasons(owner, [a0, a1]) == {
        "the pool has room now for 1 of the 2 vGPUs that its 2 ranks need there"
    }
    assert {(each["queue"]["position"], each["queue"]["length"]) for each in ok(owner.get("queue"))} == {
        (1, 1)
    }
    owner.end(b0)
    pool.restart()
    pool.tick()
    assert gpus(owner, [a0, a1]) == ["node1:0", "node2:0"]


def test_one_agents_refusal_takes_back_all(owner, pool, node1, node2):
    node2.refusal = "its disk is full"
    ranks = launch(owner, exclusive=True)
    assert (states(owner, ranks), node1.leases, Lease.objects.count()) == ({"queued"}, {}, 0)
    node2.refusal = None
    pool.let_pass(4)
    assert states(owner, ranks) == {"running"}


def test_a_server_that_stops_in_the_middle_of_the_grant_leaves_the_job_queued(owner, pool, monkeypatch):
    async def never_asks(offer):
        return True

    monkeypatch.setattr(pool.controller._dispatching, "try_to_grant", never_asks)
    ranks = launch(owner, exclusive=True)
    assert set(Session.objects.values_list("state", flat=True)) == {"offered"}
    pool.restart()
    assert (reasons(owner, ranks), Lease.objects.count()) == ({"its turn has not come"}, 0)
    pool.tick()
    assert states(owner, ranks) == {"running"}


@pytest.mark.parametrize(
    ("wishes", "quota", "words"),
    [
        ({"exclusive": True}, None, "they ask for 3 exclusive GPUs, and the pool has 2"),
        ({"memory": 6 * GIB, "policy": "local_first"}, None, "3 shares of 6 GiB, and node1 has 2"),
        ({}, 2, "the job's 3 ranks count as 3 GPUs, and your quota is 2 GPUs"),
    ],
)
def test_a_job_that_can_never_fit_is_refused_in_every_rank(owner, wishes, quota, words):
    Quota.objects.create(gpus=quota)
    early = [ok(arrive(owner, number, 3, **wishes))["id"] for number in range(2)]
    assert words in refused(arrive(owner, 2, 3, **wishes), 409)
    assert all(words in refused(ask(owner, rank), 409) for rank in early)


def test_a_quota_counts_the_whole_job(owner, pool):
    Quota.objects.create(user=User.objects.get(username="owner"), gpus=2)
    single = owner.start()
    ranks = launch(owner)
    assert reasons(owner, ranks) == {"your quota is 2 GPUs, with 1 in use"}
    owner.end(single)
    pool.tick()
    assert states(owner, ranks) == {"running"}


def test_with_no_wait_it_waits_for_its_ranks_but_not_for_room(owner, other):
    assert states(owner, launch(owner, wait=False)) == {"running"}
    first = ok(arrive(other, 0, wait=False, exclusive=True))["id"]
    words = refused(arrive(other, 1, exclusive=True), 409)
    assert words.startswith(
        "the pool has no room now (node1:0 is in use, node2:0 is in use), for its 2 ranks"
    )
    assert refused(ask(other, first), 409) == words


def test_gpus_are_kept_for_a_job_that_has_been_passed(owner, other, pool):
    holder = other.start(node="node2")
    ranks = launch(owner, exclusive=True)
    other.end(other.start(node="node1"))
    pool.backdate(PATIENCE_SECONDS + 1)
    assert "node1:0 is kept" in refused(other.run(node="node1"), 409)
    other.end(holder)
    pool.tick()
    assert states(owner, ranks) == {"running"}


def test_the_priority_of_one_rank_is_that_of_the_job(owner, other, operator, pool):
    holder = other.start(gpus=2, exclusive=True)
    single, ranks = owner.start(exclusive=True), launch(owner, exclusive=True)
    ok(operator.post(f"sessions/{ranks[1]}/priority", priority=5))
    other.end(holder)
    pool.tick()
    assert (states(owner, ranks), states(owner, [single])) == ({"running"}, {"queued"})


def test_a_rank_that_ends_while_they_wait_ends_the_job_also_for_latecomers(owner):
    first, second = (ok(arrive(owner, number, 3))["id"] for number in range(2))
    ok(owner.post(f"sessions/{second}/end", state="finished", exit_code=143))
    words = "rank 1 ended before the job started: its `gpupool run` was stopped."
    assert refused(ask(owner, first), 409) == refused(arrive(owner, 2, 3), 409) == words
    assert states(owner, launch(owner, 3)) == {"running"}


def test_a_silent_rank_does_not_come_back_alone(owner, pool):
    rank = ok(arrive(owner, 0))["id"]
    pool.tick()
    pool.let_pass(SILENT_SECONDS + 1)
    assert "was silent" in refused(ask(owner, rank), 409)


def test_each_step_of_a_script_is_a_job_and_waits_for_ranks_that_are_busy(owner, pool):
    first = launch(owner)
    owner.end(first[0])
    second, third = (ok(arrive(owner, 0))["id"] for _ in range(2))
    pool.backdate(10 * ARRIVAL_SECONDS)
    assert reasons(owner, [second, third]) == {"1 of 2 ranks have arrived"}
    owner.end(first[1])
    pool.tick()
    partner = ok(arrive(owner, 1))
    assert (partner["granted"], partner["job"]["id"]) == (True, second)
    owner.end(partner["id"])
    pool.backdate(ARRIVAL_SECONDS + 1)
    pool.tick()
    assert states(owner, [third]) == {"running"}


def test_ranks_go_on_without_those_that_never_ask_and_wait_for_them_only_once(owner, pool):
    workers = [ok(arrive(owner, number, 4))["id"] for number in (2, 3)]
    hasty = ok(arrive(owner, 0, job="hasty", wait=False))["id"]
    pool.backdate(ARRIVAL_SECONDS + 1)
    pool.tick()
    assert states(owner, workers) == {"running"}
    assert refused(ask(owner, hasty), 409).startswith("rank 1 of the job's 2 did not arrive in 5 min")
    assert "one by one, since ranks 0, 1 of the job's 4 did not arrive" in owner.get("events").text
    late, next_step = (ok(arrive(owner, number, 4)) for number in (1, 2))
    assert late["granted"] and next_step["granted"]
    assert owner.session(workers[0])["job"]["id"] == late["job"]["id"] != next_step["job"]["id"]

    for rank in (*workers, late["id"], next_step["id"]):
        owner.end(rank)
    Session.objects.update(ended_at=timezone.now() - timedelta(seconds=ARRIVAL_SECONDS + 1))
    assert not ok(arrive(owner, 0, 4))["granted"]  # a later launch of the same name


@pytest.mark.parametrize(("wishes", "quota"), [({"exclusive": True}, None), ({}, 2)])
def test_tasks_that_can_never_fit_together_take_turns(owner, pool, wishes, quota):
    Quota.objects.create(gpus=quota)
    tasks = launch(owner, 3, may_take_turns=True, **wishes)
    assert [owner.session(task)["state"] for task in tasks] == ["running", "running", "queued"]
    pool.restart()
    owner.end(tasks[1])
    pool.tick()
    assert states(owner, tasks[::2]) == {"running"}


def test_a_rank_that_cannot_reach_its_node_is_placed_again_at_once_or_never(owner, other, pool):
    pool.add_node("node3")
    ranks = launch(owner, exclusive=True)
    assert [lease["gpu"] for lease in ok(ask(owner, ranks[1], unreachable=["node2"]))["leases"]] == [
        "node3:0"
    ]
    refused(ask(owner, ranks[1], unreachable=["node2", "node3"]), 409)
    assert "does not wait" in owner.session(ranks[1])["reason"]
    assert owner.places(ranks[0]) == ["node1:0"]


def test_an_allocation_is_dealt_out(owner, pool):
    allocation = owner.start(allocate=True, gpus=2, memory=8 * GIB)
    ranks = launch(owner, 4, allocation=allocation, gpus=1)
    assert gpus(owner, ranks) == ["node1:0", "node2:0"] * 2
    assert {owner.session(rank)["details"][0]["memory"] for rank in ranks} == {4 * GIB}
    waiting = launch(owner, job="next", allocation=allocation, gpus=1)
    assert [reason[:26] for reason in reasons(owner, waiting)] == ["its allocation has no room"]
    for rank in ranks:
        owner.end(rank)
    pool.tick()
    assert gpus(owner, waiting) == ["node1:0", "node2:0"]
    last = launch(owner, job="last", allocation=allocation)
    ok(owner.post(f"sessions/{allocation}/kill"))
    assert all("its allocation" in refused(ask(owner, rank), 410) for rank in last)


def test_each_rank_has_all_of_an_allocation_in_its_order_but_one_gpu_of_a_batch_jobs(owner, operator):
    allocation = owner.start(allocate=True, gpus=2, local_proof="proof of node2")
    assert owner.places(allocation) == ["node2:0", "node1:0"]
    assert gpus(owner, launch(owner, allocation=allocation)) == ["node2:0", "node1:0"] * 2
    ok(owner.post(f"sessions/{allocation}/kill"))
    batch = ok(operator.post("batch/jobs", cluster="alpha", job="1", user="owner", gpus=2))["id"]
    ok(operator.post(f"batch/jobs/{batch}/placement"))
    assert gpus(owner, launch(owner, job="next", allocation=batch)) == ["node1:0", "node2:0"]


def test_ranks_with_an_allocation_each_go_on_one_by_one(owner):
    own = [owner.start(allocate=True) for _ in range(2)]
    ranks = [ok(arrive(owner, number, allocation=own[number]))["id"] for number in range(2)]
    assert gpus(owner, ranks) == gpus(owner, own)


def test_the_jobs_id_kills_all_and_a_ranks_only_that(owner, other):
    ranks = launch(owner, 4)
    assert f"4 ranks of the job {ranks[0]}" in refused(owner.post("sessions/job/kill"), 409)
    refused(other.post(f"sessions/{ranks[0]}/kill"), 404)
    ok(owner.post(f"sessions/{ranks[1]}/kill"))
    assert [ask(owner, rank).status_code for rank in ranks] == [200, 410, 200, 200]
    owner.end(ranks[0])
    ok(owner.post(f"sessions/{ranks[0]}/kill"))
    assert [ask(owner, rank).status_code for rank in ranks[1:]] == [410] * 3

    waiting = [ok(arrive(owner, number, 3, "without rank 0")) for number in (1, 2)]
    ok(owner.post(f"sessions/{waiting[0]['job']['id']}/kill"))
    assert [refused(ask(owner, each["id"]), 410) for each in waiting] == ["killed by owner"] * 2
    ok(owner.post(f"sessions/{waiting[1]['id']}/kill"))


def test_bad_ranks_are_refused(owner):
    for number, size, more, words in [
        (2, 2, {}, "`rank`"),
        (-1, 2, {}, "`rank`"),
        (0, 257, {}, "up to 256 ranks"),
        (0, 2, {"job": "x" * 256}, "`rank`"),
        (0, 2, {"lazy": True}, "Drop --lazy"),
        (0, 2, {"allocate": True}, "`allocate`"),
    ]:
        assert words in refused(arrive(owner, number, size, **more), 400)
    assert not Session.objects.exists()


def test_direct_ranks_stay_on_their_own_machines(owner):
    homes = ["node2", "node1", "node2"]
    ranks = [
        ok(arrive(owner, number, 3, direct=True, local_proof=f"proof of {home}"))["id"]
        for number, home in enumerate(homes)
    ]
    assert gpus(owner, ranks) == [f"{home}:0" for home in homes]
