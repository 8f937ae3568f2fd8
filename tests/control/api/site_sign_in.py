"""What the tests of LDAP, OIDC and their settings share."""

import os
from unittest.mock import patch

from gpupool.control.models import AuditEntry
from gpupool.control.sign_in.settings import sign_in_settings

PUBLIC_URL = "https://pool.test"


def settings_for(variables, public_url=PUBLIC_URL):
    with patch.dict(os.environ, variables, clear=True):
        return sign_in_settings(public_url)


def configure(settings, variables):
    for name, value in settings_for(variables).items():
        setattr(settings, name, value)


def last_entry():
    return AuditEntry.objects.latest("id")
