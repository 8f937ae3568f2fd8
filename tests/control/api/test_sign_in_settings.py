import sys

import pytest

from gpupool.errors import PoolError
from tests.control.api.site_sign_in import settings_for

USUAL = {
    "LDAP": {"URL": "ldaps://ldap.test", "USER_BASE": "ou=people", "GROUP_BASE": "ou=groups", "USERS": "lab"},
    "OIDC": {"ISSUER": "https://id.test", "CLIENT_ID": "pool", "CLIENT_SECRET": "hunter2", "USERS": "lab"},
}


def given(kind, **changed):
    return {f"GPUPOOL_{kind}_{name}": value for name, value in {**USUAL[kind], **changed}.items()}


def test_empty_variables_are_unset(client):
    assert settings_for({"GPUPOOL_LDAP_URL": "", "GPUPOOL_OIDC_ISSUER": " "}) == settings_for({})
    assert client.get("/sign-in/oidc").status_code == client.get("/sign-in/oidc/callback").status_code == 404


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("LDAP", "URL", ""),
        ("LDAP", "URL", "ldap.test"),
        ("LDAP", "URL", "ldaps://one.test ldap://two.test"),
        ("LDAP", "URL", "ldaps://reader:hunter2@ldap.test"),
        ("LDAP", "BIND_DN", "cn=reader"),
        ("LDAP", "BIND_PASSWORD", "hunter2"),
        ("LDAP", "START_TLS", "maybe"),
        ("LDAP", "CA_FILE", __file__),
        ("LDAP", "USERS", "cn=lab,ou=groups"),
        ("LDAP", "USERS", ""),
        ("LDAP", "OPERATORS", "*"),
        ("LDAP", "USER_FILTER", "objectClass=person"),
        ("OIDC", "ISSUER", "http://id.test"),
        ("OIDC", "CLIENT_SECRET", ""),
        ("OIDC", "CA_FILE", "/no/such/file"),
        ("OIDC", "CLIENTSECRET", "hunter2"),
    ],
)
def test_a_wrong_setting_is_named(kind, name, value):
    with pytest.raises(PoolError, match=f"GPUPOOL_{kind}_{name}") as error:
        settings_for(given(kind, **{name: value}))
    assert "hunter2" not in str(error.value)


def test_a_provider_needs_the_public_url():
    with pytest.raises(PoolError, match="GPUPOOL_PUBLIC_URL"):
        settings_for(given("OIDC"), public_url=None)


@pytest.mark.parametrize(("kind", "package"), [("LDAP", "django_auth_ldap"), ("OIDC", "mozilla_django_oidc")])
def test_a_missing_package_names_its_extra(monkeypatch, kind, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(PoolError, match=rf"Install 'gpupool\[{kind.lower()}\]'"):
        settings_for(given(kind))


@pytest.mark.parametrize(
    ("groups", "role"),
    [
        (["auditors", "lab", "ops"], "operator"),
        (["auditors", "lab"], "user"),
        (["auditors"], "viewer"),
        ([], "user"),
    ],
)
def test_the_highest_role_counts_and_everyone_comes_last(groups, role):
    variables = given("OIDC", OPERATORS="ops", USERS="lab,*", VIEWERS="auditors")
    assert settings_for(variables)["SITE_PROVIDER"].role_for(groups) == role
