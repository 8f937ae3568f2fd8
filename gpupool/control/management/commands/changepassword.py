"""Django's own command, with an entry in the audit log."""

from getpass import getuser
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User

from gpupool.control.audit.commands import AuditedCommand
from gpupool.control.people.users import require_local


class Command(AuditedCommand, changepassword.Command):
    target_option = "username"

    def handle(self, *args: Any, **options: Any) -> Any:
        if user := User.objects.filter(username=options["username"] or getuser()).first():
            require_local(user)
        return super().handle(*args, **options)
