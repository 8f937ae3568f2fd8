from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from gpupool.control import accounts, kept_values
from gpupool.control.audit.commands import AuditedCommand
from gpupool.errors import PoolError


class Command(AuditedCommand):
    help = "Prints a link that signs a user in to the panel, once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **options: Any) -> None:
        user = User.objects.filter(username=name).first()
        if user is None:
            raise PoolError(f"there is no user {name!r}. Add one with `adduser`.")
        if not user.is_active:
            raise PoolError(f"{name} is disabled. `gpupool users enable` lets them in again.")
        url = kept_values.server_url()
        if url is None:
            raise PoolError("the server's URL is not known yet. Start the server, or set GPUPOOL_PUBLIC_URL.")
        self.stdout.write(accounts.new_sign_in_link(user, url))
