"""The fields of `nvidia-smi --query-gpu` and `--query-compute-apps`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from gpupool.client.monitoring.cards import Card, Process, driver_version, process_name
from gpupool.client.monitoring.smi_options import Rejected
from gpupool.wire.leases import MemoryUse

MIB = 1 << 20


@dataclass
class Subject:
    """What one line is about."""

    cards: Sequence[Card]
    card: Card
    process: Process | None = None

    @cached_property
    def memory(self) -> MemoryUse:
        return self.card.memory()


Read = Callable[[Subject], object | None]


@dataclass(frozen=True)
class Field:
    name: str
    read: Read
    unit: str = ""
    aliases: str = ""

    @property
    def heading(self) -> str:
        return f"{self.name} [{self.unit}]" if self.unit else self.name

    def cell(self, subject: Subject, with_unit: bool) -> str:
        if (value := self.read(subject)) is None:
            return "[N/A]"
        return f"{value} {self.unit}" if with_unit and self.unit else str(value)


def _text(reading: str) -> Read:
    return lambda subject: subject.card.read(reading)


def _number(reading: str, show: Callable[[int], object] = str, place: int = 0) -> Read:
    return lambda subject: None if (value := subject.card.number(reading, place)) is None else show(value)


def _watts(milliwatts: int) -> str:
    return f"{milliwatts / 1000:.2f}"


def _switch(state: int) -> str:
    return "Enabled" if state else "Disabled"


def _hex(digits: int) -> Callable[[int], str]:
    return lambda value: f"0x{value:0{digits}X}"


def _mebibytes(size: int) -> int:
    return (size + MIB - 1) // MIB


def _capability(subject: Subject) -> str | None:
    parts = subject.card.read("compute_capability")
    return ".".join(map(str, parts)) if parts else None


def _by_name(fields: list[Field]) -> dict[str, Field]:
    return {name: field for field in fields for name in (field.name, *field.aliases.split())}


COMPUTE_MODES = {0: "Default", 1: "Exclusive_Thread", 2: "Prohibited", 3: "Exclusive_Process"}
# In the order of nvmlClockType_t, each with its short name.
CLOCKS = {"graphics": "gr", "sm": "sm", "memory": "mem", "video": "video"}
# The bits of nvmlDeviceGetCurrentClocksEventReasons.
CLOCK_EVENTS = [
    "gpu_idle",
    "applications_clocks_setting",
    "sw_power_cap",
    "hw_slowdown",
    "sync_boost",
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
]


def _clock_event(name: str, show: Callable[[int], str]) -> Field:
    return Field(
        f"clocks_event_reasons.{name}", _number("clock_events", show), "", f"clocks_throttle_reasons.{name}"
    )


def _activity(bit: int) -> Callable[[int], str]:
    return lambda events: "Active" if events >> bit & 1 else "Not Active"


TIMESTAMP = Field("timestamp", lambda _: datetime.now().strftime("%Y/%m/%d %H:%M:%S.%f")[:-3])
GPU_FIELDS = _by_name(
    [
        TIMESTAMP,
        Field("driver_version", lambda subject: driver_version(subject.cards)),
        Field("count", lambda subject: len(subject.cards)),
        Field("index", lambda subject: subject.card.index),
        Field("name", _text("name"), aliases="gpu_name"),
        Field("serial", _text("serial"), aliases="gpu_serial"),
        Field("uuid", _text("uuid"), aliases="gpu_uuid"),
        Field("vbios_version", _text("vbios_version")),
        Field("compute_cap", _capability),
        Field("pci.bus_id", lambda subject: subject.card.bus_id, aliases="gpu_bus_id"),
        Field("pci.domain", _number("pci", _hex(4), 0)),
        Field("pci.bus", _number("pci", _hex(2), 1)),
        Field("pci.device", _number("pci", _hex(2), 2)),
        Field("pci.device_id", _number("pci", _hex(8), 3)),
        Field("pci.sub_device_id", _number("pci", _hex(8), 4)),
        Field("pcie.link.gen.current", _number("link_generation"), aliases="pcie.link.gen.gpucurrent"),
        Field("pcie.link.gen.max", _number("max_link_generation")),
        Field("pcie.link.width.current", _number("link_width")),
        Field("pcie.link.width.max", _number("max_link_width")),
        Field("display_mode", _number("display_mode", _switch)),
        Field("display_active", _number("display_active", _switch)),
        Field("persistence_mode", _number("persistence_mode", _switch)),
        Field("compute_mode", _number("compute_mode", COMPUTE_MODES.get)),
        Field("memory.total", lambda subject: _mebibytes(subject.memory.total), "MiB"),
        Field("memory.reserved", lambda subject: _mebibytes(subject.memory.reserved), "MiB"),
        Field("memory.used", lambda subject: _mebibytes(subject.memory.used), "MiB"),
        Field("memory.free", lambda subject: _mebibytes(subject.memory.free), "MiB"),
        Field("utilization.gpu", _number("load"), "%"),
        Field("utilization.memory", _number("load", place=1), "%"),
        Field("utilization.encoder", _number("encoder_load"), "%"),
        Field("utilization.decoder", _number("decoder_load"), "%"),
        Field("fan.speed", _number("fan"), "%"),
        Field("pstate", _number("performance_state", "P{}".format)),
        Field("temperature.gpu", _number("temperature.0")),
        Field("power.draw", _number("power", _watts), "W"),
        Field("power.limit", _number("power_limit", _watts), "W"),
        Field("enforced.power.limit", _number("enforced_power_limit", _watts), "W"),
        Field("power.default_limit", _number("default_power_limit", _watts), "W"),
        Field("power.min_limit", _number("power_limit_range", _watts), "W"),
        Field("power.max_limit", _number("power_limit_range", _watts, 1), "W"),
        *(
            Field(f"clocks.current.{name}", _number(f"clock.{number}"), "MHz", f"clocks.{short}")
            for number, (name, short) in enumerate(CLOCKS.items())
        ),
        *(
            Field(f"clocks.max.{name}", _number(f"max_clock.{number}"), "MHz", f"clocks.max.{short}")
            for number, (name, short) in enumerate(CLOCKS.items())
        ),
        _clock_event("active", _hex(16)),
        *(_clock_event(name, _activity(bit)) for bit, name in enumerate(CLOCK_EVENTS)),
        Field("ecc.mode.current", _number("ecc_mode", _switch)),
        Field("ecc.mode.pending", _number("ecc_mode", _switch, 1)),
        *(
            Field(f"ecc.errors.{kind}.{span}.total", _number(f"ecc_errors.{kind_number}.{span_number}"))
            for kind_number, kind in enumerate(("corrected", "uncorrected"))
            for span_number, span in enumerate(("volatile", "aggregate"))
        ),
    ]
)
PROCESS_FIELDS = _by_name(
    [
        TIMESTAMP,
        *(
            Field(name, GPU_FIELDS[name].read)
            for name in ("gpu_name", "gpu_bus_id", "gpu_serial", "gpu_uuid")
        ),
        Field("pid", lambda subject: subject.process and subject.process.pid),
        Field(
            "process_name", lambda subject: subject.process and process_name(subject.process.pid), "", "name"
        ),
        Field(
            "used_gpu_memory",
            lambda subject: subject.process and _mebibytes(subject.process.held),
            "MiB",
            "used_memory",
        ),
    ]
)
# NVIDIA's command has fields that begin so. They read as on a card that lacks them, which scripts allow for.
UNREAD_FAMILIES = (
    *("accounting.", "addressing_mode", "c2c.", "clocks.applications.", "clocks.default_applications."),
    *("clocks_event_reasons", "clocks_throttle_reasons", "display_attached", "driver_model.", "ecc.errors."),
    *("encoder.stats.", "fabric.", "gom.", "gpu_operation_mode.", "gsp.", "inforom.", "mig.mode."),
    *(
        "pcie.link.gen.",
        "power.draw.",
        "power.management",
        "remapped_rows.",
        "reset_status.",
        "retired_pages.",
    ),
    *("temperature.gpu.tlimit", "temperature.memory", "utilization.jpeg", "utilization.ofa"),
)
UNREAD_UNITS = {"clocks.": "MHz", "power.draw.": "W", "utilization.": "%"}


def find(name: str, about_gpus: bool) -> Field:
    if field := (GPU_FIELDS if about_gpus else PROCESS_FIELDS).get(name):
        return field
    if about_gpus and name.startswith(UNREAD_FAMILIES):
        unit = next((unit for start, unit in UNREAD_UNITS.items() if name.startswith(start)), "")
        return Field(name, lambda _: None, unit)
    raise Rejected(f'Field "{name}" is not a valid field to query.')
