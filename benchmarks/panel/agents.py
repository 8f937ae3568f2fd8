"""Links each stand-in machine to the controller as its agent would, all from one event loop."""

import asyncio
import itertools
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec
import zmq

from benchmarks.panel.machines import Machine
from gpupool.wire.api import JoinReply
from gpupool.wire.nodes import REPORT_SECONDS, FromAgent, ToAgent

_decoder = msgspec.json.Decoder[ToAgent](ToAgent)


class Agents:
    """Plain sockets, since zmq.asyncio's futures would cost more than the reports."""

    def __init__(self, machines: Iterable[Machine], controller: JoinReply) -> None:
        online = [machine for machine in machines if not machine.host.is_offline]
        self._context = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, len(online) + 1)
        self._links = {machine: self._connect(machine, controller) for machine in online}

    async def run(self) -> None:
        machines, loop = list(self._links), asyncio.get_running_loop()
        for machine, link in self._links.items():
            loop.add_reader(link.FD, self._listen, machine)
        try:
            due = time.monotonic()
            for machine in itertools.cycle(machines):
                self.report(machine)
                # Each at its own moment. After a hitch they catch up, but by no more than one report each.
                due = max(due + REPORT_SECONDS / len(machines), time.monotonic() - REPORT_SECONDS)
                await asyncio.sleep(due - time.monotonic())
        finally:
            for link in self._links.values():
                loop.remove_reader(link.FD)
            self._context.destroy(linger=0)

    def report(self, machine: Machine) -> None:
        if machine in self._links:
            self._send(machine, machine.report())
            self._listen(machine)  # a send can use up the signal of what has come in

    def _connect(self, machine: Machine, controller: JoinReply) -> zmq.Socket[bytes]:
        link = self._context.socket(zmq.DEALER)
        link.sndhwm = 4
        link.curve_publickey, link.curve_secretkey = machine.public_key, machine.secret_key
        link.curve_serverkey = controller.public_key.encode()
        link.connect(f"tcp://127.0.0.1:{controller.port}")
        return link

    def _listen(self, machine: Machine) -> None:
        link = self._links[machine]
        while link.getsockopt(zmq.EVENTS) in (zmq.POLLIN, zmq.POLLIN | zmq.POLLOUT):
            answer = machine.obey(_decoder.decode(link.recv()))
            self._send(machine, answer or machine.report())

    def _send(self, machine: Machine, message: FromAgent) -> None:
        with suppress(zmq.Again):  # the server is behind, and asks again for an answer that it needs
            self._links[machine].send(msgspec.json.encode(message), zmq.NOBLOCK)
