import asyncio
from contextlib import contextmanager

import msgspec
import pytest
from msgspec.structs import asdict, replace
from websockets.exceptions import InvalidStatus

from gpupool.control.feed.subscription import MOST_CHARACTERS, MOST_MESSAGES, Subscription
from gpupool.wire import api
from gpupool.wire.events import EventView
from gpupool.wire.feed import SENT_EVENTS, SENT_MOVES, GpuReadings, Update, VgpuRates
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import PROTOCOL, Activity
from tests.control.live.harness import Browser, eventually
from tests.control.live.test_websocket import read_until_closed

TABLES = ("nodes", "readings", "sessions", "rates", "places")


class Mirror:
    """Applies updates as the page does, and fails on one that tells it nothing new."""

    def __init__(self, socket):
        self.socket = socket
        self.topics = set()
        assert self.read().type == "snapshot"

    def read(self) -> Update:
        update = msgspec.json.decode(self.socket.recv(20), type=Update)
        if update.type == "snapshot":
            self.user, self.events = update.user, []
            vars(self).update({name: {} for name in TABLES})
        for name in TABLES:
            rows = getattr(self, name)
            for key, row in getattr(update, name).items():
                assert rows.get(key) != row, (name, key)
                rows[key] = row
                if row is None:
                    del rows[key]
        self.events += update.events
        self.topics.update(update.changed)
        return update

    def until(self, holds):
        eventually(lambda: holds() or not self.read())

    def gpus(self):
        for name, node in sorted(self.nodes.items()):
            readings = self.readings[name] if node.online else [GpuReadings(*[None] * 6)] * len(node.gpus)
            labels = sorted({*node.labels, *node.reported_labels})
            common = {"node": name, "labels": labels, "cuda": node.cuda}
            for gpu, reading in zip(node.gpus, readings, strict=True):
                known = asdict(gpu) | asdict(reading) | common | {"driver_released": node.driver_released}
                yield api.GpuView(**{field: known[field] for field in api.GpuView.__struct_fields__})

    def listing(self):
        rows = sorted(self.sessions.values(), key=lambda row: row.created_at)
        sessions = [replace(row, queue=self.places.get(row.id)) for row in rows]
        return list(self.gpus()), sessions, self.rates, self.events[::-1][:SENT_EVENTS]

    def comes_to_equal(self, pool: ControlPlane):
        try:
            self.until(lambda: self.listing() == listing(pool))
        except AssertionError:
            assert self.listing() == listing(pool)
            raise
        assert self.places.keys() <= self.sessions.keys()


def listing(pool: ControlPlane):
    sessions, rates = pool.get("sessions", list[api.SessionView]), {}
    for session in sessions:
        session.moves = session.moves[-SENT_MOVES:]
        if any(known := [detail.activity for detail in session.details]):
            fields = VgpuRates.__struct_fields__
            rates[session.id] = [each and VgpuRates(*map(asdict(each).get, fields)) for each in known]
        session.details = [replace(detail, activity=None) for detail in session.details]
    events = pool.get(f"events?limit={SENT_EVENTS}", list[EventView])
    return pool.get("gpus", list[api.GpuView]), sessions, rates, events


@contextmanager
def mirrored(server, pool):
    link = pool.post("sign-in-links", None, api.SignInLink).link
    with Browser(server, link).websocket("feed") as socket:
        yield Mirror(socket)


def new_user(server, name) -> ControlPlane:
    server.api.tell("users", {"username": name, "password": "correct horse battery"})
    token = ControlPlane(server.url, None).post(
        "tokens", api.SignIn(name, "correct horse battery"), api.Token
    )
    return ControlPlane(server.url, token.token)


def test_a_snapshot_and_its_changes_add_up_to_what_the_api_lists(server, new_agent):
    pool, first = server.api, new_agent(server, load_percent=5)
    early = server.run("early", node=first.name).id
    with mirrored(server, pool) as page:

        def tell(route, body=None):
            answer = pool.post(route, body, object)
            page.comes_to_equal(pool)
            return answer

        assert page.listing() == listing(pool)
        second, twin = new_agent(server), new_agent(server, uuid=first.gpus[0].uuid)
        first.gpus[0].load_percent, first.gpus[0].power_w = 80, 70.5
        first.activity = {lease: Activity(call_rate=9, traffic=500) for lease in first.leases}
        page.until(lambda: early in page.rates and page.readings[first.name][0].power_w)
        assert page.readings[first.name] == [GpuReadings(80, None, None, 70.5, 1, 500)]
        tell(f"nodes/{first.name}/labels", api.LabelChange(["fast"]))
        assert page.nodes[first.name].gpus[0].shared_with == [twin.name]

        waiting = server.run("waiting", node=first.name, exclusive=True, wait=True).id
        tell(f"sessions/{waiting}/priority", api.PriorityRequest(5))
        assert page.places[waiting].position == 1
        move = tell(f"sessions/{early}/moves", api.MoveRequest(second.name))["id"]
        tell(f"sessions/{early}/orders")
        tell(f"moves/{move}/progress", api.MoveProgress("copying", 10, 100))
        assert page.sessions[early].moves[0].bytes == 10
        tell(f"moves/{move}/result", api.MoveResult("done", 3.0, 100))
        page.until(lambda: page.nodes[first.name].gpus[0].state == "exclusive")

        tell(f"sessions/{early}/resize", api.ResizeRequest(1 << 30))
        [park] = tell(f"sessions/{early}/park", api.ParkRequest())
        tell(f"sessions/{early}/orders")
        tell(f"moves/{park['id']}/result", api.MoveResult("done"))
        tell(f"sessions/{early}/resume", api.ResumeRequest(to=first.name))
        reason = page.sessions[early].moves[-1].reason
        tell(f"gpus/{first.name}/drain")
        page.until(lambda: page.sessions[early].moves[-1].reason != reason)

        second.gpus = [replace(second.gpus[0], index=3)]
        page.until(lambda: page.sessions[early].vgpus[0].gpu == f"{second.name}:3")
        tell(f"sessions/{waiting}/end", api.SessionEnd("finished", 0))
        with mirrored(server, pool) as late:
            late.comes_to_equal(pool)
        assert list(page.sessions) == [early]


def test_a_session_has_its_last_moves(server, new_agent):
    session = server.run(node=new_agent(server).name).id
    parks = []
    for _ in range(SENT_MOVES + 2):
        parks += server.api.post(f"sessions/{session}/park", api.ParkRequest(), list[api.MoveView])
        server.api.tell(f"moves/{parks[-1].id}/cancel", None)
    with mirrored(server, server.api) as page:
        assert [move.id for move in page.sessions[session].moves] == [park.id for park in parks[2:]]


def test_a_user_is_sent_their_own_until_their_role_changes(server, new_agent):
    node, user = new_agent(server).name, new_user(server, "ann")
    before = server.run("secret", node=node).id
    with mirrored(server, user) as page:
        own = user.post(
            "sessions", api.SessionRequest("own", ["./own"], PROTOCOL, node=node), api.Placement
        ).id
        server.run("secret", node=node, exclusive=True, wait=True)
        server.api.tell(f"sessions/{before}/end", api.SessionEnd("finished", 1))
        server.api.tell(f"nodes/{node}/labels", api.LabelChange(["last"]))
        page.comes_to_equal(user)
        assert (list(page.sessions), page.places) == ([own], {})
        assert {event.user for event in page.events} == {None, "ann"}

        server.api.tell("users/ann/change", {"role": "viewer"})
        page.until(lambda: page.user.role == "viewer")
        page.comes_to_equal(server.api)
        assert len(page.sessions) == 2
        user.tell(f"sessions/{own}/end", api.SessionEnd("finished", 0))
        server.api.tell("users/ann/change", {"enabled": False})
        assert read_until_closed(page.socket) == 4401


def test_it_says_when_to_read_rules_and_people_again(server):
    with mirrored(server, server.api) as page:
        for topic, change in (
            ("rules", lambda: server.api.tell("rules", {"name": "off", "kind": "spread", "enabled": False})),
            ("people", lambda: server.api.tell("groups", {"name": "lab"})),
            ("people", lambda: server.manage("adduser", "bob")),
        ):
            change()
            page.until(lambda: page.topics)
            assert page.topics.pop() == topic
        heartbeat = eventually(lambda: (update := page.read()) == Update("changes", update.at) and update)
        assert (heartbeat.user, page.topics) == (None, set())


def test_a_node_is_emptied_and_goes_offline(server, new_agent):
    agent = new_agent(server)
    session = server.run(node=agent.name).id
    with mirrored(server, server.api) as page:
        server.api.tell(f"gpus/{agent.name}/empty", None)
        page.until(lambda: page.nodes[agent.name].gpus[0].emptying)
        server.api.tell(f"sessions/{session}/end", api.SessionEnd("finished", 0))
        agent.close()
        page.until(lambda: not page.nodes[agent.name].gpus[0].emptying)
        page.until(lambda: f"{agent.name} went offline." in [event.text for event in page.events])
        page.comes_to_equal(server.api)
        assert agent.name not in page.readings


def test_only_the_pools_own_signed_in_page_is_sent_anything(server):
    with Browser(server).websocket("feed") as socket:
        assert read_until_closed(socket) == 4401
    browser = Browser(server, server.sign_in_link())
    with browser.websocket("feed") as socket:
        Mirror(socket)
        browser.sign_out()
        assert read_until_closed(socket) == 4401
    browser.origin = "http://127.0.0.1:1"
    with pytest.raises(InvalidStatus, match="403"), browser.websocket("feed"):
        pass


@pytest.mark.parametrize("backlog", [["x"] * MOST_MESSAGES, ["x" * MOST_CHARACTERS, "x"]])
def test_a_reader_that_falls_behind_starts_again_from_a_snapshot(backlog):
    async def read():
        subscription = Subscription(api.User("ann", False), lambda: loop.call_soon(answer))
        loop = asyncio.get_running_loop()

        def answer():
            subscription.start_with("snapshot")

        first = await subscription.next()
        for message in [*backlog, "one too many"]:
            subscription.put(message)
        assert (subscription.is_in_step, subscription.wants_snapshot) == (False, False)
        return first, await subscription.next()

    assert asyncio.run(read()) == ("snapshot", "snapshot")
