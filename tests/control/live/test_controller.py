import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpupool.errors import PoolError
from gpupool.wire import api
from tests.control.live.harness import eventually


def test_a_key_that_has_not_joined_is_turned_away(server, new_agent):
    member, outsider = new_agent(server), new_agent()
    outsider.connect(member.controller)
    eventually(outsider.turned_away.is_set)
    assert not member.turned_away.is_set()


def test_a_node_that_is_online_cannot_be_replaced(server, new_agent):
    member, rival = new_agent(server), new_agent()
    rival.name = member.name
    with pytest.raises(PoolError, match="another agent is online"):
        rival.join(server)


def test_a_lease_that_the_agent_drops_loses_its_session(server, new_agent):
    agent = new_agent(server)
    placement = server.run(node=agent.name)
    assert agent.leases == {placement.leases[0].id}
    agent.leases.clear()
    eventually(lambda: server.session(placement.id).state == "lost")
    assert server.gpu_states()[f"{agent.name}:0"] == "free"


def test_of_many_exclusive_requests_at_once_exactly_one_wins(server, new_agent):
    agent = new_agent(server)
    with ThreadPoolExecutor(12) as threads:
        requests = [threads.submit(server.run, node=agent.name, exclusive=True) for _ in range(12)]
    refusals = [str(request.exception()) for request in requests if request.exception()]
    assert len(refusals) == 11
    assert all("leased exclusively" in refusal for refusal in refusals)
    assert len(agent.leases) == 1


def test_a_session_and_its_move_survive_a_crash_of_the_server(own_server, new_agent):
    server = own_server
    home, away = new_agent(server), new_agent(server)
    session = server.run(node=away.name, local_proof=home.local_proof).id
    move = server.api.post(f"sessions/{session}/moves", api.MoveRequest("local"), api.MoveView)
    orders = server.orders(session)

    server.stop(signal.SIGKILL)
    server.start("--port", str(server.port), "--agent-port", str(home.controller.port))

    eventually(lambda: set(server.gpu_states().values()) == {"shared"})
    assert server.orders(session) == orders
    server.api.tell(f"moves/{move.id}/result", api.MoveResult("done"))
    eventually(lambda: not away.leases)
    view = server.session(session)
    assert (view.state, view.vgpus[0].local, len(home.leases)) == ("running", True, 1)


def test_nonsense_from_an_agent_is_logged_and_does_no_harm(own_server, new_agent):
    agent = new_agent(own_server)
    for frame in (b"", b"\xff", b'{"type": "Report"}'):
        agent.raw_frames.put(frame)
    eventually(agent.raw_frames.empty)
    assert own_server.run().leases[0].node == agent.name
    assert own_server.stop()[2].count("ignored a message") == 3
