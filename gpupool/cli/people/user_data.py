"""Fills in the cloud-init file that gives a machine an allocation's GPUs."""

import re
import shlex
from importlib.resources import files

from gpupool.addresses import pool_url
from gpupool.client.credentials import is_loopback
from gpupool.errors import PoolError
from gpupool.wire.http import ControlPlane
from gpupool.wire.people import IssuedToken, ServerAddress

_WHEEL = re.compile(r"(https?|file)://[!-~]+\.whl([?#][!-~]*)?")
_GIT = re.compile(r"git\+(https?|ssh|file)://[!-~]+")
_PACKAGES = "python3-venv"
_PACKAGES_TO_BUILD = f"{_PACKAGES}, git, gcc, libc6-dev"


def checked_source(typed: str) -> str:
    if not (_WHEEL.fullmatch(source := typed.strip()) or _GIT.fullmatch(source)):
        raise PoolError(
            "--from is not the URL of a wheel or of a git repository. "
            "Write it like https://HOST/gpupool-VERSION-TAGS.whl or git+https://HOST/gpupool.git@TAG."
        )
    return source


def url_for_others(pool: ControlPlane, typed: str | None) -> str:
    url = pool.url if typed is None else pool_url(typed)
    if typed is None and is_loopback(url):
        url = pool.get("address", ServerAddress).url or url
    if is_loopback(url):
        raise PoolError(f"another machine cannot reach the pool at {url}. Give its address there with --url.")
    return url


def filled_in(source: str, url: str, issued: IssuedToken) -> str:
    settings = {"URL": url, "TOKEN": issued.token, "ALLOCATION": issued.allocation or ""}
    words = {name: shlex.quote(value) for name, value in settings.items()} | {"SOURCE": source}
    template = files("gpupool.cli.people").joinpath("user-data.yaml").read_text()
    if _GIT.fullmatch(source):
        template = template.replace(_PACKAGES, _PACKAGES_TO_BUILD)
    return re.sub(r"@([A-Z]+)@", lambda word: words[word[1]], template)
