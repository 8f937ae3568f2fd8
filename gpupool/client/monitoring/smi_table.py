"""What plain `nvidia-smi` prints. Scripts read it by column, so the columns lie where NVIDIA's do."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpupool.client.monitoring.cards import CUDA_VERSION, driver_version
from gpupool.client.monitoring.smi_fields import GPU_FIELDS, PROCESS_FIELDS, Subject

CUDA = f"{CUDA_VERSION // 1000}.{CUDA_VERSION % 1000 // 10}"
WIDTH = 89
BORDER = f"+{'-' * WIDTH}+"
DIVIDER = f"+{'-' * 41}+{'-' * 24}+{'-' * 22}+"
NAME_WIDTH, PROCESS_NAME_WIDTH = 29, 37


def versions(driver: str) -> Iterator[str]:
    yield f"NVIDIA-SMI version  : {driver}"
    yield f"NVML version        : {'.'.join(driver.split('.')[:2])}"
    yield f"DRIVER version      : {driver}"
    yield f"CUDA Version        : {CUDA}"


def table(subjects: Sequence[Subject]) -> Iterator[str]:
    driver = driver_version(subjects[0].cards)
    yield f"{time.asctime()}       "
    yield BORDER
    yield f"| NVIDIA-SMI {driver:<22} Driver Version: {driver:<14} CUDA Version: {CUDA:<8} |"
    yield DIVIDER
    yield _row("GPU  Name                 Persistence-M", "Bus-Id          Disp.A", "Volatile Uncorr. ECC")
    yield _row("Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M.")
    yield _row("", "", "MIG M.")
    yield f"|{'=' * 41}+{'=' * 24}+{'=' * 22}|"
    for subject in subjects:
        yield from _card_rows(subject)
        yield DIVIDER
    yield ""
    yield BORDER
    yield _line("Processes:")
    yield _line(" GPU   GI   CI              PID   Type   Process name                        GPU Memory")
    yield _line("       ID   ID                                                               Usage")
    yield f"|{'=' * WIDTH}|"
    users = [
        replace(subject, process=process) for subject in subjects for process in subject.card.processes()
    ]
    yield from map(_process_row, users) if users else [_line(" No running processes found")]
    yield BORDER


def _row(left: str, middle: str, right: str) -> str:
    return f"| {left:<39} | {middle:>22} | {right:>20} |"


def _line(text: str) -> str:
    return f"| {text:<{WIDTH - 2}} |"


def _card_rows(subject: Subject) -> Iterator[str]:
    def cell(name: str, unit: str = "") -> str:
        value = GPU_FIELDS[name].read(subject)
        if value is None:
            return "N/A"
        return f"{int(float(str(value)))}{unit}" if unit else str(value)

    def switch(name: str) -> str:
        return {"Enabled": "On", "Disabled": "Off"}.get(cell(name), "N/A")

    name = cell("name")
    name = name if len(name) <= NAME_WIDTH else f"{name[: NAME_WIDTH - 3]}..."
    mode = cell("compute_mode").replace("Exclusive_", "E. ")
    power = f"{cell('power.draw', 'W')} / {cell('enforced.power.limit', 'W'):>5}"
    yield _row(
        f"{subject.card.index:>3}  {name:<{NAME_WIDTH}} {switch('persistence_mode'):>3} ",
        f"{cell('pci.bus_id')} {switch('display_active'):>3}",
        cell("ecc.errors.uncorrected.volatile.total"),
    )
    yield _row(
        f"{cell('fan.speed', '%'):>3} {cell('temperature.gpu', 'C'):>5} {cell('pstate'):>5} {power:>23}",
        f"{cell('memory.used', 'MiB')} / {cell('memory.total', 'MiB'):>9}",
        f"{cell('utilization.gpu', '%')} {mode:>12}",
    )
    yield _row("", "", "N/A")


def _process_row(subject: Subject) -> str:
    pid, name, held = (PROCESS_FIELDS[field].cell(subject, False) for field in ("pid", "name", "used_memory"))
    name = name if len(name) <= PROCESS_NAME_WIDTH else f"...{name[3 - PROCESS_NAME_WIDTH :]}"
    return _line(
        f"{subject.card.index:>4}   N/A  N/A {pid:>15}      C   {name:<{PROCESS_NAME_WIDTH}}{held:>6}MiB"
    )
