"""The REST API's bodies for accounts, tokens, quotas, usage and the audit log.

In a change, a field that is left out stays as it is. A field that is not known is refused.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from gpupool.durations import LONGEST_SECONDS
from gpupool.wire.api import MAX_PRIORITY

Role = Literal["viewer", "user", "operator"]
Outcome = Literal["done", "refused", "failed", "unknown"]

MAX_AUDIT_PAGE = 1000
MAX_LAYOUT_BYTES = 32 << 10
MAX_LAYOUT_DEPTH = 32

MOST_QUOTA_GPUS = 1_000_000

Name = Annotated[str, Meta(max_length=150)]
Names = Annotated[list[Name], Meta(max_length=1000)]
Password = Annotated[str, Meta(max_length=4096)]
Lifetime = Annotated[float, Meta(ge=1, le=LONGEST_SECONDS)]


class Change(Struct, forbid_unknown_fields=True):
    pass


class UserView(Struct):
    username: str
    role: Role
    enabled: bool
    groups: list[str]
    has_password: bool
    created_at: datetime


class NewUser(Change):
    username: Name
    role: Role = "user"
    password: Password | None = None  # with none, the user needs a token
    groups: Names = []


class UserChange(Change):
    role: Role | UnsetType = UNSET
    enabled: bool | UnsetType = UNSET
    password: Password | UnsetType = UNSET
    groups: Names | UnsetType = UNSET  # all of them


class PasswordChange(Change):
    new_password: Password
    old_password: Password = ""  # needed if there is one


class PanelLayout(Change):
    layout: dict[str, Any] | None  # up to 32 KiB as compact JSON, nested up to 32 deep; null is none


class GroupView(Struct):
    name: str
    members: list[str]


class NewGroup(Change):
    name: Name
    members: Names = []


class GroupChange(Change):
    add: Names = []
    remove: Names = []


class TokenView(Struct):
    id: int
    name: str
    user: str
    created_at: datetime
    last_used_at: datetime | None  # up to five minutes behind
    expires_at: datetime | None
    current: bool  # the request came with it
    allocation: str | None = None  # within which alone it serves


class NewToken(Change, omit_defaults=True):
    name: str
    expires_in: Lifetime | None = None  # in seconds
    user: Name | None = None  # None: the caller
    allocation: Annotated[str, Meta(max_length=255)] | None = None  # its id or name


class IssuedToken(Struct, omit_defaults=True):
    """The only time that the secret is shown."""

    id: int
    name: str
    token: str
    allocation: str | None = None  # the id of the one within which alone it serves


class NodeTokenView(Struct):
    id: int
    name: str
    state: Literal["active", "replaced", "revoked"]  # the nodes of a replaced one stay, but no more can join
    nodes: list[str]  # that last joined with it
    created_at: datetime
    last_used_at: datetime | None


class NewNodeToken(Change):
    name: str


class ServerAddress(Struct):
    url: str | None  # as the server printed it at its start
    machine: str  # its host name


class QuotaHolder(Change):
    """With neither, the default for each user who has no quota."""

    user: Name | None = None
    group: Name | None = None


class QuotaChange(QuotaHolder):
    """Null is no limit, but for the priority, where it is 0."""

    gpus: Annotated[int, Meta(ge=0, le=MOST_QUOTA_GPUS)] | UnsetType | None = UNSET
    memory: Annotated[int, Meta(ge=0, le=1 << 62)] | UnsetType | None = UNSET
    run_seconds: Annotated[int, Meta(ge=1, le=LONGEST_SECONDS)] | UnsetType | None = UNSET
    priority: Annotated[int, Meta(ge=0, le=MAX_PRIORITY)] | UnsetType | None = UNSET


class QuotaView(Struct):
    user: str | None
    group: str | None
    gpus: int | None
    memory: int | None
    run_seconds: int | None
    priority: int | None
    # None for the default, unless the listing is of one user's quotas.
    gpus_in_use: int | None
    memory_in_use: int | None


class UsageRow(Struct):
    name: str
    gpu_hours: float


class Usage(Struct):
    since: datetime
    until: datetime
    by: Literal["user", "group"]
    rows: list[UsageRow]  # the largest first


class AuditView(Struct):
    id: int  # give the last one as `before` for the next page
    at: datetime
    actor: str | None  # None: a stranger
    address: str | None  # None: a command on the server's machine
    action: str
    target: str
    summary: str
    outcome: Outcome
    reason: str | None
    count: int  # of identical refusals
