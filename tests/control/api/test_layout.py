import json

import pytest

from gpupool.control.models import AuditEntry, Layout
from gpupool.wire.people import MAX_LAYOUT_BYTES, MAX_LAYOUT_DEPTH
from tests.control.api.harness import ok, refused

WINDOWS = {"windows": [{"id": "map", "x": 0.5, "open": True}], "theme": None}


def put_raw(caller, layout: bytes):
    return caller.client.put("/api/me/layout", b'{"layout": %s}' % layout, "application/json")


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def test_each_user_has_their_own_until_it_is_removed(owner, other, viewer, stranger):
    assert ok(owner.get("me/layout")) == {"layout": None}
    ok(owner.put("me/layout", layout={"replaced": 1}))
    assert ok(owner.put("me/layout", layout=WINDOWS)) == {"layout": WINDOWS}
    ok(viewer.put("me/layout", layout={}))
    assert [ok(each.get("me/layout"))["layout"] for each in (owner, viewer, other)] == [WINDOWS, {}, None]
    for _ in range(2):
        assert ok(owner.put("me/layout", layout=None)) == ok(owner.get("me/layout")) == {"layout": None}
    assert [row.user.username for row in Layout.objects.all()] == ["viewer"]
    assert not AuditEntry.objects.exists()
    refused(stranger.get("me/layout"), 401)


def test_its_size_is_limited(owner):
    largest = {"a": "x" * (MAX_LAYOUT_BYTES - len('{"a":""}'))}
    ok(owner.put("me/layout", layout=largest))
    assert "the most is 32 KiB" in refused(owner.put("me/layout", layout={"a": largest["a"] + "x"}), 400)
    assert ok(owner.get("me/layout")) == {"layout": largest}


@pytest.mark.parametrize(
    "layout",
    [
        rb'{"\u0000": "a\u0000b", "": "\ud83d\ude00 <b>"}',
        b'{"a": [1e308, -0.0, 5e-324, 18446744073709551616, -1%s]}' % (b"0" * 400),
        nested(MAX_LAYOUT_DEPTH),
    ],
    ids=["text", "numbers", "depth"],
)
def test_odd_json_comes_back_as_it_was(owner, layout):
    ok(put_raw(owner, layout))
    assert ok(owner.get("me/layout")) == {"layout": json.loads(layout)}


@pytest.mark.parametrize(
    "layout",
    [
        *(b"[]", b'"text"', b'{}, "more": 1', b'{"a": NaN}', b'{"a": 1e999}', b'{"a": %s}' % (b"9" * 5000)),
        *(rb'{"a": "\ud800"}', b'{"a": "\xff"}', b'{"a": "\0"}'),
        *map(nested, (MAX_LAYOUT_DEPTH + 1, 900, 100_000)),
    ],
    ids=lambda layout: f"{layout[:12]!r} of {len(layout)}",
)
def test_what_cannot_be_kept_is_refused(owner, layout):
    refused(put_raw(owner, layout), 400)
    assert not Layout.objects.exists()


def test_a_body_without_a_layout_removes_nothing(owner):
    ok(owner.put("me/layout", layout=WINDOWS))
    refused(owner.put("me/layout"), 400)
    assert ok(owner.get("me/layout")) == {"layout": WINDOWS}
