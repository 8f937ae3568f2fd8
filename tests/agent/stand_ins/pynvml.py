"""As much of NVML as the agent needs to find the card."""

from types import SimpleNamespace

import card

NVML_TEMPERATURE_GPU = nvmlMemory_v2 = 0


class NVMLError(Exception):
    pass


def _unsupported(*arguments):
    raise NVMLError


def _memory(*arguments):
    return SimpleNamespace(total=16 << 30, used=0)


_ANSWERS = {
    "nvmlInit": lambda: None,
    "nvmlDeviceGetCount": lambda: 1,
    "nvmlDeviceGetHandleByIndex": lambda index: index,
    "nvmlDeviceGetUUID": lambda handle: card.UUID,
    "nvmlDeviceGetMemoryInfo": _memory,
}


def __getattr__(name):
    if not name.startswith("nvml"):
        raise AttributeError(name)
    return _ANSWERS.get(name, _unsupported)
