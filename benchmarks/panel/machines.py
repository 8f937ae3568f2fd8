"""What a stand-in agent holds, obeys and reports, with readings that drift."""

import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import zmq

from benchmarks.panel.centre import Host
from benchmarks.scheduling.crowd import GIB
from gpupool.wire.nodes import (
    PROTOCOL,
    Activity,
    Drain,
    GpuReport,
    Grant,
    GrantAnswer,
    Library,
    LibrarySetReport,
    Report,
    Resize,
    Revoke,
    RunSelfTest,
    SelfTest,
    ToAgent,
    Undrain,
    UndrainAttempt,
)

_MIB = 1 << 20
_TEST_SECONDS = 3.0
_FAULT = "12 words of 1 GiB read back wrong after a copy within the GPU"
_LIBRARIES = [
    LibrarySetReport("/usr/local/cuda/lib64", [Library("cublas", "13.0.2"), Library("cudnn", "9.13.0")])
]


class Program:
    """Its habits follow from its session's id, so they survive a move."""

    def __init__(self, session: str, started_at: float, is_remote: bool) -> None:
        dice = random.Random(session)
        self.is_idle = dice.random() < 0.06
        self.usual_load = self.load = 0 if self.is_idle else dice.triangular(15, 100, 95)
        self._fill = dice.uniform(0.25, 0.9)
        self._launches_a_percent = dice.uniform(4, 120)
        self._bytes_a_percent = dice.lognormvariate(12, 1.3) * is_remote
        self._share_a_percent = dice.triangular(0.01, 0.5, 0.05) / 100 * is_remote
        self._since = time.time()
        self._launches = self.load * self._launches_a_percent * max(0, self._since - started_at)

    def step(self, room: int) -> Activity:
        if self.is_idle:
            return Activity(1200, idle_seconds=round(600 + time.time() - self._since), memory=room // 4)
        drift = 0.15 * (self.usual_load - self.load) + 12 * (random.random() - 0.5)
        load = self.load = min(100, max(1, self.load + drift))
        rate = round(load * self._launches_a_percent)
        self._launches += rate
        memory = int(room * self._fill * (0.9 + load / 1000)) // _MIB * _MIB
        traffic, share = int(load * self._bytes_a_percent), round(load * self._share_a_percent, 3)
        return Activity(int(self._launches), rate, 3 * rate, traffic, share, 0, memory)


@dataclass
class Held:
    gpu: GpuReport
    limit: int | None
    exclusive: bool
    program: Program | None = None  # until its wrapper has taken it up


class Machine:
    def __init__(self, host: Host, number: int) -> None:
        self.host = host
        self.public_key, self.secret_key = zmq.curve_keypair()
        self.held: dict[str, Held] = {}
        self.parked: dict[str, int] = {}
        self._pinned_loads: dict[int, int] = {}  # by index
        self.gpus = [self._new_gpu(index) for index in range(len(host.uuids))]
        self._address = f"{host.name}.invalid"
        self._inlet_c = 27 + number % 7
        self._heat = [float(self._inlet_c)] * len(self.gpus)
        self._activity: dict[str, Activity] = {}
        self._tested_at: dict[int, float] = {}  # when each test that is under way will end

    def obey(self, order: ToAgent) -> GrantAnswer | None:
        match order:
            case Grant():
                (gpu,) = self._named([order.gpu_uuid])
                self.held.setdefault(order.lease, Held(gpu, order.memory, order.exclusive))
                return GrantAnswer(order.lease)
            case Resize():
                if held := self.held.get(order.lease):
                    held.limit = order.memory
                return GrantAnswer(order.lease, None if held else "it holds no such lease")
            case Revoke():
                self.held.pop(order.lease, None)
                self.parked.pop(order.lease, None)
            case Drain():
                for gpu in self._named(order.gpu_uuids):
                    gpu.drained, gpu.undrain = True, None
            case Undrain():
                for gpu in self._named(order.gpu_uuids):
                    if gpu.drained and (gpu.undrain is None or gpu.undrain.request != order.request):
                        gpu.undrain = UndrainAttempt(order.request)
                        self._begin_test(gpu)
            case RunSelfTest():
                self._begin_test(*self._named([order.gpu_uuid]))
        return None

    def pin_load(self, index: int, percent: int | None) -> None:
        if percent is None:
            self._pinned_loads.pop(index, None)
        else:
            self._pinned_loads[index] = percent

    def memory_of(self, lease: str) -> int:
        return self.parked.get(lease) or self._activity.get(lease, Activity(memory=GIB)).memory

    def park(self, lease: str) -> None:
        if self.held.pop(lease, None):
            self.parked[lease] = self.memory_of(lease)

    def report(self) -> Report:
        for index in [index for index, end in self._tested_at.items() if end <= time.monotonic()]:
            self._end_test(self.gpus[index])
        loads, used, total = [0.0] * len(self.gpus), [0] * len(self.gpus), self.host.model.memory
        self._activity = {}
        for lease, held in self.held.items():
            if held.program:
                index = held.gpu.index
                room = held.limit or (total if held.exclusive else (total - used[index]) // 2)
                activity = self._activity[lease] = held.program.step(room)
                loads[index] += held.program.load
                used[index] += activity.memory
        self._take_readings(loads, used)
        return Report(
            self._address,
            7000,
            self.host.local_proof,
            self.gpus,
            list(self.held),
            PROTOCOL,
            _LIBRARIES,
            self.parked,
            cuda=13000,
            labels=self.host.labels,
            activity=self._activity,
            limits={lease: held.limit for lease, held in self.held.items() if held.limit},
        )

    def _take_readings(self, loads: list[float], used: list[int]) -> None:
        model, heat = self.host.model, self._heat
        watts_a_percent = 0.92 * (model.most_watts - model.idle_watts) / 100
        for index, gpu in enumerate(self.gpus):
            load = gpu.load_percent = self._pinned_loads.get(index, min(100, round(loads[index])))
            noise = random.random() - 0.5
            heat[index] += 0.2 * (self._inlet_c + index + 0.42 * load - heat[index]) + noise
            gpu.temperature_c = round(heat[index])
            gpu.power_w = round((model.idle_watts + watts_a_percent * load) * (1 + 0.04 * noise), 1)
            gpu.memory_used = min(model.memory, used[index] + 4 * _MIB)

    def _new_gpu(self, index: int) -> GpuReport:
        model, drained = self.host.model, index in self.host.drained
        gpu = GpuReport(index, self.host.uuids[index], model.name, "gpu", model.memory, drained=drained)
        gpu.capability, gpu.outsiders = model.capability, 0
        gpu.self_test = self._verdict(index, datetime.now(UTC) - timedelta(hours=50))
        return gpu

    def _named(self, uuids: list[str]) -> list[GpuReport]:
        return [gpu for gpu in self.gpus if gpu.uuid in uuids]

    def _begin_test(self, gpu: GpuReport) -> None:
        last = gpu.self_test
        state = last.state if last.state == "failed" else "testing"
        gpu.self_test = SelfTest(state, last.reason, last.at, running=True)
        self._tested_at[gpu.index] = time.monotonic() + _TEST_SECONDS

    def _end_test(self, gpu: GpuReport) -> None:
        del self._tested_at[gpu.index]
        gpu.self_test = self._verdict(gpu.index, datetime.now(UTC))
        if gpu.undrain and gpu.undrain.state == "testing":
            gpu.drained = gpu.self_test.state == "failed"
            request = gpu.undrain.request
            gpu.undrain = UndrainAttempt(request, "failed" if gpu.drained else "passed", gpu.self_test.reason)

    def _verdict(self, index: int, at: datetime) -> SelfTest:
        if index in self.host.failed:
            return SelfTest("failed", _FAULT, at, tried_at=at)
        link = (52 if self.host.model.capability == 90 else 25) * 10**9
        return SelfTest("passed", None, at, link, link + 10**9, 18 * self.host.model.memory, tried_at=at)
