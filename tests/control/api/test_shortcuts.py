"""Each way round Django, the database or the compressor gives what the long way gives."""

import asyncio
import inspect
import json
import random
from datetime import timedelta
from io import BytesIO

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session as Cookie
from django.core.handlers.asgi import ASGIRequest
from django.test import Client
from django.utils import timezone
from msgspec.structs import replace
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame, Opcode

from gpupool.control import accounts, ask, controller, lookups, views
from gpupool.control.api import session_tokens
from gpupool.control.backlog import Backlog
from gpupool.control.express import Express
from gpupool.control.feed import deflating, sign_ins
from gpupool.control.models import AuditEntry, Gpu, Quota, Session, Viewer
from gpupool.control.prepared import MOST_LISTED, prepared
from gpupool.control.presence import facts_of
from gpupool.control.quiet_polls import QuietPolls
from gpupool.wire.api import SessionEnd
from gpupool.wire.nodes import GpuReport, GrantAnswer, Report
from tests.control.api.harness import GIB, Caller, ok

HANDED_ON = "handed on to Django"


async def poll(session, token, hang_up=None):
    sent, unread = [], [{"type": "http.request", "body": b"{}"}]

    async def receive():
        return unread.pop() if unread else await (hang_up or asyncio.Event()).wait()

    async def send(message):
        sent.append(message)

    async def django(scope, receive, send):
        assert (await receive())["body"] == b"{}"
        sent.append(HANDED_ON)

    headers = [(b"host", b"testserver"), (b"authorization", f"Bearer {token}".encode())]
    scope = {"type": "http", "method": "POST", "path": f"/api/sessions/{session}/orders", "headers": headers}
    await QuietPolls(django)(scope, receive, send)
    return sent


def test_a_quiet_poll_costs_no_query_and_is_answered_as_django_would(
    pool, session, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(controller, "ORDERS_SECONDS", 0.01)
    token = session_tokens.issue(session)
    slow = Caller(token).post(f"sessions/{session}/orders")
    pool.tick()
    with django_assert_num_queries(0):
        start, end = async_to_sync(poll)(session, token)
    assert (start["status"], end["body"]) == (200, slow.content)
    assert {name.decode(): value.decode() for name, value in start["headers"]} == dict(slow.headers)


@pytest.mark.parametrize("deed", ["moves", "park", "kill", "end"])
@pytest.mark.parametrize("is_read_again", [False, True])
def test_any_other_poll_is_djangos(pool, owner, session, deed, is_read_again):
    pool.tick()
    body = {"moves": {"to": "local"}, "end": {"state": "finished"}}.get(deed, {})
    ok(owner.post(f"sessions/{session}/{deed}", **body))
    if is_read_again:
        pool.tick()
    assert async_to_sync(poll)(session, session_tokens.issue(session)) == [HANDED_ON]


def test_so_is_one_with_another_token_or_host(pool, session, settings):
    pool.tick()
    for token in ("", f"{session}:forged", session_tokens.issue("0123abcd")):
        assert async_to_sync(poll)(session, token) == [HANDED_ON]
    settings.ALLOWED_HOSTS = ["pool.test"]
    assert async_to_sync(poll)(session, session_tokens.issue(session)) == [HANDED_ON]


@pytest.mark.parametrize("event", ["kill", "end", "hang up"])
def test_a_quiet_poll_hears_what_happens_meanwhile(pool, session, event):
    async def interrupted():
        hang_up = asyncio.Event()
        polling = asyncio.create_task(poll(session, session_tokens.issue(session), hang_up))
        assert (await asyncio.wait([polling], timeout=0.05))[1], "it did not wait"
        if event == "hang up":
            hang_up.set()
        else:
            await (
                ask.kill(session, "why") if event == "kill" else ask.end_session(session, SessionEnd("lost"))
            )
        return [each.get("status") or json.loads(each["body"]) for each in await polling]

    pool.tick()
    expected = {"kill": [410, {"detail": "why"}], "end": [200, []], "hang up": []}
    assert async_to_sync(interrupted)() == expected[event]
    assert not pool.controller._attendance._polling


def test_prepared_queries_give_djangos_rows(owner, session, running_move):
    ids, user = [session, ok(owner.run(memory=GIB))["id"]], User.objects.get(username="owner")
    user.groups.create(name="lab")
    Quota.objects.create(user=user, gpus=9)
    listings = [["none"], ids[:1], ids[1:], ids, [], ids * MOST_LISTED]
    values = {
        "ids": listings,
        "sessions": listings,
        "session_id": ["' OR 1 --", *ids],
        "node": ["none", "node1", "node2"],
        "local_proof": ["none", "proof of node1"],
        "index": [1, 0],
        "gpu": [0, *Gpu.objects.values_list("id", flat=True)],
        "user": [0, user.id],
        "since": [timezone.now() + timedelta(days=1)],
    }

    def contents(row):
        if not hasattr(row, "_state"):
            return row
        related = {name: each and each.pk for name, each in row._state.fields_cache.items()}
        return [getattr(row, field.attname) for field in row._meta.fields], related

    queries = [each for each in vars(lookups).values() if hasattr(each, "__wrapped__")]
    assert len(queries) > 10
    for query in queries:
        choices, found = [values[name] for name in inspect.signature(query).parameters], []
        for turn in range(len(listings)):
            arguments = [each[turn % len(each)] for each in choices]
            found += (rows := query(*arguments))
            assert list(map(contents, rows)) == list(map(contents, query.__wrapped__(*arguments)))
        assert found, query


def test_a_prepared_query_takes_times_and_refuses_to_work_on_its_arguments(session):
    since = prepared(lambda time: Session.objects.filter(created_at__gt=time).values_list("id", flat=True))
    assert [since(timezone.now() + timedelta(minutes=m)) for m in (-1, 1)] == [[session], []]
    with pytest.raises(TypeError):
        prepared(lambda name: Session.objects.filter(name__startswith=name))("j")


def test_one_nodes_gpus_are_as_in_the_whole_list(pool, session, node2):
    pool.add_node("twin", node2.gpus)
    reports = pool.controller.presence.reports()
    for node in ("node1", "node2", "twin", "none"):
        assert views.gpus(reports, node) == [gpu for gpu in views.gpus(reports) if gpu.node == node]


def test_all_of_a_report_is_a_fact_but_what_drifts():
    gpu = GpuReport(0, "GPU-a", "Model A", "gpu", GIB)
    report = Report("host", 1, "proof", [gpu], [])
    others = {name: replace(report, **{name: "new"}) for name in Report.__struct_fields__ if name != "gpus"}
    others |= {name: replace(report, gpus=[replace(gpu, **{name: "new"})]) for name in gpu.__struct_fields__}
    drifting = {name for name, other in others.items() if facts_of(other) == facts_of(report)}
    assert drifting == {"activity", "load_percent", "memory_used", "temperature_c", "power_w"}


def test_a_backlog_keeps_each_agents_order_and_its_latest_report():
    first, stale, last = (Report("host", port, "proof", [], []) for port in (1, 2, 3))
    backlog, acted, answer = Backlog(), [], GrantAnswer("lease")

    async def act(key, message):
        assert key in backlog
        acted.append((key, message))

    async def work():
        for key, message in [("a", first), ("a", answer), ("a", stale), ("b", stale), ("a", last)]:
            backlog.add(key, message)
        await asyncio.wait([working := asyncio.create_task(backlog.work_off(act))], timeout=0.01)
        working.cancel()

    asyncio.run(work())
    assert acted == [("a", first), ("b", stale), ("a", answer), ("a", last)]
    assert "a" not in backlog


@pytest.mark.parametrize("bits", [9, 12, 15])
def test_shared_pieces_are_compressed_once_and_inflate_to_each_message(bits):
    server, browser = (
        deflating.SharedDeflate(False, True, 15, bits),
        PerMessageDeflate(False, False, bits, 15),
    )
    public = json.dumps(random.Random(bits).choices(range(999), k=20_000)).encode()[
        : 3 * deflating.PIECE_BYTES
    ]
    before = deflating._deflated.cache_info().misses
    for text in (public, public + b"mine", b"", public + b"yours"):
        frame = server.encode(Frame(Opcode.TEXT, text))
        assert len(frame.data) <= len(text) / 1.5
        assert browser.decode(frame).data == text
    assert deflating._deflated.cache_info().misses - before == 5


def test_whatever_ends_a_sign_in_or_changes_a_role_changes_its_grounds(owner):
    users, client = User.objects.filter(username="owner"), Client()
    client.force_login(users.get())
    browser = (client.session.session_key, "owner")
    seen = [sign_ins.grounds([browser])]
    assert sign_ins.grounds([browser]) in seen
    for change in (
        lambda: Viewer.objects.create(user=users.get()),
        lambda: users.update(is_staff=True),
        lambda: users.update(password="another"),
        lambda: users.update(is_active=False),
        lambda: users.update(username="renamed"),
        lambda: Cookie.objects.update(session_data="another"),
        lambda: Cookie.objects.update(expire_date=timezone.now()),
    ):
        change()
        seen.append(sign_ins.grounds([browser]))
        assert seen[-1] not in seen[:-1]


@pytest.mark.parametrize(
    ("route", "body", "host", "status"),
    [
        ("sessions/{}/priority", {"priority": -1}, "testserver", 409),
        ("sessions/{}/end", {"state": "finished"}, "testserver", 200),
        ("sessions/{}/end", {"state": "nonsense"}, "testserver", 400),
        ("sessions/{}/kill", {}, "elsewhere", 400),
        ("sessions/{}", {}, "testserver", 405),
        ("sessions-of-nobody", {}, "testserver", 404),
    ],
)
def test_the_short_way_answers_and_audits_as_the_usual_one(
    pool, session, settings, route, body, host, status
):
    settings.ALLOWED_HOSTS = ["testserver"]
    token, path = accounts.new_token(User.objects.get(username="owner")), f"/api/{route.format(session)}"
    headers = {"host": host, "authorization": f"Bearer {token}", "content-type": "application/json"}

    async def short():
        scope = {"type": "http", "method": "POST", "path": path}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        request = ASGIRequest(scope, BytesIO(json.dumps(body).encode()))
        return await Express(None)._short.get_response_async(request)

    def audited():
        return sum(AuditEntry.objects.values_list("count", flat=True))

    before = audited()
    quick, between = async_to_sync(short)(), audited()
    slow = Client(enforce_csrf_checks=True).post(path, body, "application/json", headers=headers)
    assert (quick.status_code, quick.content) == (status, slow.content)
    assert dict(slow.headers).items() <= dict(quick.headers).items()
    assert between - before == audited() - between
