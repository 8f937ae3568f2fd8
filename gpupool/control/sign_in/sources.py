"""What the server has been told of the site's directory and provider."""

from collections.abc import Collection
from dataclasses import dataclass, field

from django.conf import settings

from gpupool.wire.people import Role

EVERYONE = "*"
LOCAL_BACKEND = "django.contrib.auth.backends.ModelBackend"
PATIENCE_SECONDS = 5  # for each answer


@dataclass(frozen=True)
class Source:
    groups: dict[Role, frozenset[str]]  # the first that fits counts
    links_by_name: bool
    ca_file: str | None

    def role_for(self, groups: Collection[str]) -> Role | None:
        for held in (set(groups) - {EVERYONE}, {EVERYONE}):
            for role, named in self.groups.items():
                if named & held:
                    return role
        return None


@dataclass(frozen=True)
class Directory(Source):
    urls: tuple[str, ...]
    start_tls: bool
    bind_dn: str
    bind_password: str = field(repr=False)
    user_base: str
    user_filter: str
    name_attribute: str
    group_base: str


@dataclass(frozen=True)
class Provider(Source):
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str
    name_claim: str
    groups_claim: str
    public_url: str


def directory() -> Directory | None:
    return getattr(settings, "SITE_DIRECTORY", None)


def provider() -> Provider | None:
    return getattr(settings, "SITE_PROVIDER", None)
