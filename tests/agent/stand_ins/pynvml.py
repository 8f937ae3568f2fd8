"""As much of NVML as the agent needs to find the card."""

import os
from pathlib import Path
from types import SimpleNamespace

import card

NVML_TEMPERATURE_GPU = nvmlMemory_v2 = 0


class NVMLError(Exception):
    pass


def _unsupported(*arguments):
    raise NVMLError


# Like the real library, this module stays the version that it was when it was first used.
_loaded = {}


def _init():
    if "STAND_IN_CONDITION" not in os.environ:
        return
    condition = card.condition()
    if condition == "driver removed":
        raise NVMLError("Driver Not Loaded")
    if _loaded.setdefault("upgraded", "upgraded" in condition) != ("upgraded" in condition):
        raise NVMLError("Driver/library version mismatch")
    device = Path(os.environ["STAND_IN_CONDITION"]).with_name("dev") / "nvidiactl"
    device.parent.mkdir(exist_ok=True)
    _loaded["device"] = os.open(device, os.O_CREAT | os.O_RDWR)
    os.set_inheritable(_loaded["device"], True)


def _shutdown():
    if card.condition() != "leaky":
        os.close(_loaded.pop("device"))


def _memory(*arguments):
    return SimpleNamespace(total=16 << 30, used=0)


_ANSWERS = {
    "nvmlInit": _init,
    "nvmlShutdown": _shutdown,
    "nvmlDeviceGetCount": lambda: 1,
    "nvmlDeviceGetHandleByIndex": lambda index: index,
    "nvmlDeviceGetUUID": lambda handle: card.UUID,
    "nvmlDeviceGetMemoryInfo": _memory,
}


def __getattr__(name):
    if not name.startswith("nvml"):
        raise AttributeError(name)
    return _ANSWERS.get(name, _unsupported)
