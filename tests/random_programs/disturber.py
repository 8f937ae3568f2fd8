"""Does things to a running program, and checks that each ends as it may."""

import time
from collections import Counter

from gpupool.errors import PoolError
from gpupool.wire.api import MoveRequest, MoveView, ParkRequest, SessionView
from tests.random_programs.cluster import HOME, NODES
from tests.random_programs.faults import FAULTS
from tests.support.pool import wait_until

DISTURBANCES = ("move", *FAULTS, "park", "cancel", "max-pause")
ENDED = ("done", "failed")


class Disturber:
    def __init__(self, cluster, run):
        self._cluster, self._run, self._api = cluster, run, cluster.client.api
        self._seconds_a_move = 1.0
        self.totals = Counter()
        self.history = []

    def disturb(self, kind, dice):
        session = self._session()
        assert session.state == "running", f"the session is {session.state}: {session.reason}"
        (vgpu,) = session.vgpus
        assert vgpu.local == (vgpu.node == HOME)
        source, to = vgpu.node, dice.choice([node for node in NODES if node != vgpu.node])
        self.history.append(f"{kind}, on {source}")
        if kind == "park":
            self._park(len(session.moves))
        elif kind in FAULTS and source != HOME and dice.random() < 0.3:
            self._harm(source, kind, dice)
        else:
            self._move(source, to, kind, dice)

    def _session(self):
        return self._api.get(f"sessions/{self._run.name}", SessionView)

    def _has_ended(self, move):
        return self._api.get(f"moves/{move.id}", MoveView).state in ENDED

    def _harm(self, node, fault, dice):
        self.totals[f"faults: {fault}"] += FAULTS[fault](self._cluster.links[node], dice)

    def _move(self, source, to, kind, dice):
        self.history[-1] += f", moving to {to}"
        limit = 10 ** dice.uniform(-1, 1.5) if kind == "max-pause" else None
        connections, began = self._cluster.connections_made(), time.monotonic()
        move = self._api.post(f"sessions/{self._run.name}/moves", MoveRequest(to, 0, limit), MoveView)
        may_fail = kind != "move"
        if kind in FAULTS:
            self._let_it_get_somewhere(move, connections, dice)
            node = dice.choice([node for node in (source, to) if node != HOME])
            relays = self._cluster.links[node].relays
            wait_until(lambda: relays.connected or self._has_ended(move), "a connection")
            self._harm(node, kind, dice)
        elif kind == "cancel":
            self._let_it_get_somewhere(move, connections, dice)
            self._cancel(move)
        move = self._run.outcome(move)
        self.history[-1] += f": {move.state} ({move.reason or f'{move.bytes} bytes'})"

        if move.state == "done":
            self.totals["moves done"] += 1
            self.totals[f"moves done: {_side(source)} to {_side(to)}"] += 1
        else:
            assert may_fail, f"a move failed by itself: {move.reason}"
            assert move.reason, "a move failed without a reason"
            self.totals[f"moves failed: {kind}"] += 1
        if kind == "move":
            self._seconds_a_move = time.monotonic() - began
        assert self._run.nodes == [to if move.state == "done" else source]

    def _let_it_get_somewhere(self, move, connections, dice):
        """Starting processes takes most of a move, so this mostly waits until they have connected."""
        share = dice.random()
        if dice.random() < 0.3:
            time.sleep(share * self._seconds_a_move)
            return
        wait_until(
            lambda: self._cluster.connections_made() > connections or self._has_ended(move),
            "the move's relays to connect",
        )
        time.sleep(share * self._seconds_a_move / 2)

    def _cancel(self, move):
        try:
            self._api.tell(f"moves/{move.id}/cancel", {})
        except PoolError:
            if not self._has_ended(move):
                raise

    def _park(self, earlier_moves):
        (park,) = self._api.post(f"sessions/{self._run.name}/park", ParkRequest(), list[MoveView])
        park = self._run.outcome(park)
        assert park.state == "done", f"parking failed: {park.reason}"

        def resumed():
            session = self._session()
            assert session.state not in ("finished", "lost"), f"it is {session.state}: {session.reason}"
            moves = session.moves[earlier_moves:]
            assert all(move.state != "failed" for move in moves), f"resuming failed: {moves}"
            return session.state == "running" and all(move.state in ENDED for move in moves)

        wait_until(resumed, "the program to resume by itself", timeout=90)
        self.totals["parks"] += 1


def _side(node):
    return "local" if node == HOME else "remote"
