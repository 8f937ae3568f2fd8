"""Where relays listen, and so which network carries programs' calls and copies, and moves."""

from dataclasses import replace

from gpupool.errors import PoolError
from gpupool_agent.interfaces import data_address, infiniband_addresses
from gpupool_agent.options import Options
from gpupool_agent.spawner import Spawner
from gpupool_agent.state import StateFolder


class DataNetworks:
    def __init__(self, options: Options, state: StateFolder, usual: Spawner) -> None:
        self._options, self._state, self._usual = options, state, usual

    def spawner(self, infiniband: bool) -> Spawner:
        """Addresses are looked up each time, as a fabric may come up after the agent."""
        interface = self._options.data_interface
        address = data_address(interface) if interface else None
        if infiniband and address not in (choices := infiniband_addresses()):
            if not choices:
                raise PoolError(
                    f"{self._options.name} has no InfiniBand interface that is up and has an IP address. "
                    "Use TCP, or another node."
                )
            address = choices[0]
        if address is None:
            return self._usual
        return Spawner(replace(self._options, listen=address), self._state, address)
