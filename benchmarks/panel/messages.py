"""What `crowd` and the stand-ins' process say to each other, one line of JSON each."""

from msgspec import Struct


class Ready(Struct):
    url: str
    token: str  # admin's
    server_pid: int
    lasting: list[str]


class SetLoad(Struct, tag=True):
    gpu: str
    percent: int | None


class SetChurn(Struct, tag=True):
    is_on: bool


Command = SetLoad | SetChurn
