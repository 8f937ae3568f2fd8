"""The server empties GPUs by itself, with the test in the place of the sessions' wrappers."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from gpupool.wire import api
from gpupool.wire.events import EventView
from gpupool.wire.nodes import UndrainAttempt
from tests.control.live.harness import eventually


@pytest.fixture
def new_node(server, new_agent, request):
    """With a model of this test's own, so that no earlier test's node is a destination."""
    return lambda: new_agent(server, name=request.node.name)


def empty(server, place):
    return server.api.post(f"gpus/{place}/empty", None, list[api.GpuView])


def finish(server, session, kind, state="done", reason=None):
    order = server.next_order(session)
    assert order.kind == kind
    server.api.tell(f"moves/{order.id}/result", api.MoveResult(state, reason=reason))


def events_with(server, words):
    listed = server.api.get("events", list[EventView])
    return [(each.level, each.text, each.session) for each in listed if words in each.text]


def verdicts(server, place):
    return eventually(
        lambda: events_with(server, f"{place} is drained") + events_with(server, f"of {place} ")
    )


def add_gpu(server, node):
    node.gpus = [*node.gpus, replace(node.gpus[0], index=1, uuid=f"GPU-{node.name}-1")]
    eventually(lambda: f"{node.name}:1" in server.gpu_states())


def test_it_moves_or_parks_and_names_what_stays_only_to_its_owner(server, new_node):
    node, spare = new_node(), new_node()
    moves, parks, stays = (server.run(name, node=node.name).id for name in ("moves", "parks", "stays"))
    bystander = server.run(node=spare.name).id
    for _ in range(2):
        [gpu] = empty(server, node.name)
        assert (gpu.state, gpu.drained) == ("shared", True)
    finish(server, moves, "move")
    for session, park in ((parks, "done"), (stays, "failed")):
        finish(server, session, "move", "failed", "no memory")
        finish(server, session, "park", park, "the disk is full")
    verdict = ("warning", f"{node.name} is drained, but not empty: 1 stayed, 1 moved, 1 parked.", None)
    assert verdicts(server, node.name) == [verdict]
    why = (
        f"stays could not leave {gpu.id}: it could not move: no memory; it could not park: the disk is full."
    )
    assert events_with(server, f"could not leave {gpu.id}") == [("warning", why, stays)]
    assert [len(server.session(each).moves) for each in (moves, parks, stays, bystander)] == [1, 2, 2, 0]

    empty(server, gpu.id)
    finish(server, stays, "move")
    verdict = ("good", f"{node.name} is drained and empty: 1 moved, 0 parked.", None)
    eventually(lambda: verdict in verdicts(server, node.name))
    assert server.gpu_states()[gpu.id] == "drained"


def test_a_gpu_that_is_undrained_meanwhile_is_left_alone(server, new_node):
    node, _ = new_node(), new_node()
    add_gpu(server, node)
    spared, parks = (server.run(node=node.name).id for _ in range(2))
    for index, session in enumerate((spared, parks)):
        empty(server, f"{node.name}:{index}")
        server.next_order(session)
    node.gpus[0].undrain = UndrainAttempt("1")
    eventually(lambda: any(gpu.undrain for gpu in server.api.get("gpus", list[api.GpuView])))
    for session in (spared, parks):
        finish(server, session, "move", "failed")
    finish(server, parks, "park")
    verdict = ("good", f"{node.name}:1 is drained and empty: 0 moved, 1 parked.", None)
    assert verdicts(server, f"{node.name}:1") == [verdict]
    assert [move.kind for move in server.session(spared).moves] == ["move"]


def test_it_stops_when_all_is_undrained(server, new_node):
    node, _ = new_node(), new_node()
    session = server.run(node=node.name).id
    empty(server, node.name)
    server.next_order(session)
    node.gpus[0].undrain = UndrainAttempt("1")
    verdict = ("info", f"The emptying of {node.name} stopped, as it was undrained: 0 moved, 0 parked.", None)
    assert verdicts(server, node.name) == [verdict]
    assert [move.state for move in server.session(session).moves] == ["running"]


def test_what_is_parked_while_an_agent_is_waited_for_stays_parked(server, new_node):
    node, spare = new_node(), new_node()
    first, second = (server.run(node=node.name).id for _ in range(2))
    spare.holds_answers = True
    empty(server, node.name)
    eventually(lambda: spare.unanswered)
    server.api.tell(f"sessions/{second}/park", api.ParkRequest())
    finish(server, second, "park")
    spare.holds_answers = False
    finish(server, first, "move")
    assert verdicts(server, node.name)[0][1].endswith("is drained and empty: 1 moved, 1 parked.")
    assert [move.kind for move in server.session(second).moves] == ["park"]


@pytest.mark.parametrize("deed", ["moves", "resize"])
def test_a_session_that_awaits_an_agents_answer_loses_no_try(server, new_node, deed):
    node, spare = new_node(), new_node()
    session = server.run(node=node.name).id
    asked, request = (
        (spare, api.MoveRequest(spare.name)) if deed == "moves" else (node, api.ResizeRequest(1 << 30))
    )
    asked.holds_answers = True
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(server.api.tell, f"sessions/{session}/{deed}", request)
        eventually(lambda: asked.unanswered)
        empty(server, node.name)
        before = asked.unanswered
        eventually(lambda: asked.unanswered > before)
        asked.holds_answers = False
        answer.result()
    finish(server, session, "move")
    assert verdicts(server, node.name)[0][1].endswith("is drained and empty: 1 moved, 0 parked.")


def test_asking_again_meanwhile_retries_what_has_stayed(server, new_node):
    node, _ = new_node(), new_node()
    stays, slow = (server.run(node=node.name).id for _ in range(2))
    empty(server, node.name)
    for kind in ("move", "park"):
        finish(server, stays, kind, "failed")
    empty(server, node.name)
    for session in (stays, slow):
        finish(server, session, "move")
    assert verdicts(server, node.name)[0][1].endswith("is drained and empty: 2 moved, 0 parked.")


def test_a_gpu_that_a_batch_system_takes_back_is_emptied_unasked(server, new_node):
    node, spare = new_node(), new_node()
    add_gpu(server, node)
    moves = server.run(node=node.name, exclusive=True).id
    allocation = server.run(node=node.name, allocate=True, detach=True).id
    node.gpus = [replace(gpu, drained=True, reclaimed=True) for gpu in node.gpus]
    finish(server, moves, "move")
    assert verdicts(server, node.name)[0][1] == f"{node.name} is drained and empty: 1 moved, 0 parked."
    assert server.session(moves).vgpus[0].node == spare.name
    assert server.session(allocation).reason == "killed, as the batch system took its GPU back"
