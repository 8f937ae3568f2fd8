"""What `crowd` and the stand-ins' process say to each other, one line of JSON each."""

from msgspec import Struct


class Plan(Struct):
    nodes: int
    gpus_each: int
    sessions: int
    polls: bool
    workers: int


class Ready(Struct):
    url: str
    token: str  # admin's
    server_pid: int
    lasting: list[str]
    tokens: dict[str, str]  # by user


class SetLoad(Struct, tag=True):
    gpu: str
    percent: int | None


class SetChurn(Struct, tag=True):
    is_on: bool


Command = SetLoad | SetChurn
