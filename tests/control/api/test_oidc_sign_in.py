import re
import socket
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from tests.control.api.harness import PASSWORD, Caller, ok
from tests.control.api.site_sign_in import PUBLIC_URL, configure, last_entry
from tests.support.site_provider import Provider

DISCOVERY = "/.well-known/openid-configuration"


@pytest.fixture(scope="module")
def _provider(tmp_path_factory):
    with closing(Provider(tmp_path_factory.mktemp("provider"), PUBLIC_URL)) as provider:
        yield provider


@pytest.fixture(autouse=True)
def provider(_provider, settings):
    configure(settings, _provider.variables())
    _provider.behave()
    _provider.set_person("id-1", "member")
    return _provider


@pytest.fixture
def way_back(provider, client):
    def ask(subject="id-1", query=None, **form):
        there = client.get("/sign-in/oidc", query)["Location"]
        back = provider.ask("POST", there, data={"sub": subject, **form}).headers["Location"]
        assert back.startswith(f"{PUBLIC_URL}/sign-in/oidc/callback?")
        return back.removeprefix(PUBLIC_URL)

    return ask


@pytest.fixture
def me(client, way_back):
    def sign_in(subject="id-1"):
        assert client.get(way_back(subject))["Location"] == "/"
        identity = ok(client.get("/api/me"))
        return identity["username"], identity["role"]

    return sign_in


def refusal(client, back, status):
    assert client.get(back).status_code == status
    assert client.get("/api/me").status_code == 401
    entry = last_entry()
    assert (entry.action, entry.actor) == ("GET /sign-in/oidc/callback", "")
    return entry.reason


def test_the_role_follows_the_groups(provider, client, me, way_back):
    for groups, role in [(["lab", "admins"], "operator"), ("lab", "user"), (["auditors", 7], "viewer")]:
        provider.set_person("id-1", "member", groups)
        assert me() == ("member", role)
        assert (last_entry().actor, last_entry().outcome, last_entry().summary) == ("member", "done", "")
    provider.set_person("id-1", "member", ["Admins"])
    assert "none of the site's groups" in refusal(client, way_back(), 403)


@pytest.mark.parametrize(("asked", "reached"), [("/?open=people", "/?open=people"), ("//other.test/", "/")])
def test_next_stays_on_this_server(client, way_back, asked, reached):
    assert client.get(way_back(query={"next": asked}))["Location"] == reached


def test_sign_ins_that_were_never_finished_do_not_pile_up(client):
    Client().get("/sign-in/oidc")
    assert Session.objects.update(expire_date=timezone.now()) == 1
    client.get("/sign-in/oidc")
    assert Session.objects.get().pk == client.session.session_key


def test_an_account_follows_its_subject(provider, client, me, way_back):
    me()
    provider.set_person("id-1", "renamed")
    assert me() == ("member", "user")
    client.logout()
    provider.set_person("id-2", "member")
    assert "not linked to you" in refusal(client, way_back("id-2"), 403)


@pytest.mark.parametrize(
    ("name", "reason"), [("\uff41dmin", "pool's own"), ("Owner", "not linked"), ("a b", "valid username")]
)
def test_names_that_cannot_be_had(provider, client, way_back, owner, name, reason):
    provider.set_person("id-1", name)
    assert reason in refusal(client, way_back(), 403)


def test_a_disabled_account_stays_out(client, me, way_back, operator):
    me()
    ok(operator.post("users/member/change", enabled=False))
    assert client.get("/")["Location"] == "/sign-in"
    assert "disabled" in refusal(client, way_back(), 403)


def test_other_claims(provider, settings, client, me, way_back):
    configure(settings, provider.variables(SCOPES="email", NAME_CLAIM="email", GROUPS_CLAIM="realm.roles"))
    claims = {"email": "member@example.org", "realm": {"roles": ["auditors"]}}
    provider.set_person("id-1", "member", email_verified=False, **claims)
    assert "not verified" in refusal(client, way_back(), 403)
    provider.set_person("id-1", "member", email_verified=True, **claims)
    provider.in_token = {"jti": "signed again, with no key id"}
    assert me() == ("member@example.org", "viewer")


def test_groups_may_come_from_the_user_info_alone(provider, me):
    provider.ask("PUT", f"{provider.url}/users/id-1", json={"preferred_username": "member"})
    provider.in_answers = {"/userinfo": {"groups": ["admins"]}}
    assert me() == ("member", "operator")


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"aud": "another-client"}, "Audience"),
        ({"iss": "https://other.test"}, "issuer"),
        ({"azp": "another-client"}, "another client"),
        ({"exp": 1}, "expired"),
        ({"nonce": "another"}, "Nonce"),
        ({"sub": "id-2"}, "another subject"),
        ({"preferred_username": None}, "NAME_CLAIM"),
    ],
)
def test_a_faulty_token_is_refused(provider, client, way_back, caplog, claims, cause):
    provider.in_token = claims
    assert "cannot use the site's sign-in provider" in refusal(client, way_back(), 503)
    assert cause in caplog.text
    assert not User.objects.exists()


def test_only_the_providers_key_signs(provider, client, way_back):
    strangers = rsa.generate_private_key(65537, 2048)
    for provider.signing_key in [(strangers, "RS256"), ("a shared secret" * 3, "HS256"), (None, "none")]:
        refusal(client, way_back(), 503)


def test_a_way_back_works_once_and_in_its_own_browser(client, way_back):
    back = way_back()
    assert "another browser" in refusal(Client(), back, 403)
    assert client.get(back).status_code == 302
    assert client.get(back).status_code == 403
    assert ok(client.get("/api/me"))["username"] == "member"


def test_the_provider_may_say_no(client, way_back):
    back = way_back(action="deny")
    assert "access_denied" in refusal(client, back, 403)


def test_a_wrong_client_secret(provider, settings, client, way_back, caplog):
    configure(settings, provider.variables(CLIENT_SECRET="hunter2"))
    refusal(client, way_back(), 503)
    assert "invalid_client" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("fault", ["timed out", "CERTIFICATE_VERIFY", "calls itself", "not behind TLS"])
def test_nobody_is_sent_to_a_faulty_provider(
    provider, settings, client, operator, monkeypatch, caplog, fault
):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        if fault == "timed out":
            monkeypatch.setattr("gpupool.control.sign_in.discovery.PATIENCE_SECONDS", 0.2)
            configure(settings, provider.variables(ISSUER=f"https://127.0.0.1:{silent.getsockname()[1]}"))
        elif fault == "CERTIFICATE_VERIFY":
            configure(settings, provider.variables(CA_FILE=""))
        else:
            field = "issuer" if fault == "calls itself" else "token_endpoint"
            provider.in_answers = {DISCOVERY: {field: provider.url.replace("https", "http")}}
        page = client.get("/sign-in/oidc")
    assert (page.status_code, "Try again later" in page.text, fault in caplog.text) == (503, True, True)
    assert client.post("/sign-in", {"username": "operator", "password": PASSWORD})["Location"] == "/"


def test_the_page_that_makes_a_token(client, me):
    assert client.post("/sign-in/token")["Location"] == "/sign-in?next=/sign-in/token"
    me()
    client.get("/sign-in/token")
    assert not User.objects.get().api_tokens.exists()
    [token] = re.findall(r'value="(\w+)"', client.post("/sign-in/token").text)
    assert (last_entry().actor, last_entry().action) == ("member", "POST /sign-in/token")
    assert ok(Caller(token).get("me"))["username"] == "member"
