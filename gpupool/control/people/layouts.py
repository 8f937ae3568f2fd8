"""Each user's windows in the panel. The server keeps the JSON, and does not look into it."""

import msgspec
from django.contrib.auth.models import User

from gpupool.control.failures import BadRequest
from gpupool.control.models import Layout
from gpupool.sizes import format_size
from gpupool.wire.people import MAX_LAYOUT_BYTES, MAX_LAYOUT_DEPTH, PanelLayout


def load(user: User) -> PanelLayout:
    return PanelLayout(Layout.objects.filter(user=user).values_list("content", flat=True).first())


def store(user: User, body: PanelLayout) -> PanelLayout:
    if body.layout is None:
        Layout.objects.filter(user=user).delete()
        return body
    if _is_deeper(body.layout, MAX_LAYOUT_DEPTH):
        raise BadRequest(f"the layout is nested more than {MAX_LAYOUT_DEPTH} deep. Send a flatter one.")
    if (size := len(msgspec.json.encode(body.layout))) > MAX_LAYOUT_BYTES:
        raise BadRequest(
            f"the layout has {size:,} bytes of JSON, and the most is {format_size(MAX_LAYOUT_BYTES)}. "
            "Close some windows, or reset it."
        )
    Layout.objects.update_or_create(user=user, defaults={"content": body.layout})
    return body


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in inner)
