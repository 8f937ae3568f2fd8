import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand

from gpupool.errors import PoolError


class Command(BaseCommand):
    help = "Adds a user. With no terminal and no --password-stdin, the user has no password and needs a link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--operator", action="store_true", help="may see and move everyone's sessions")
        parser.add_argument("--password-stdin", action="store_true", help="read the password from stdin")

    def handle(self, *, name: str, operator: bool, password_stdin: bool, **options: Any) -> None:
        if User.objects.filter(username=name).exists():
            raise PoolError(f"the user {name!r} exists. Choose another name, or use `changepassword`.")
        user = User(username=name, is_staff=operator)
        try:
            user.full_clean(exclude=["password"])
            password = _read_password(password_stdin)
            if password is not None:
                validate_password(password, user)
        except ValidationError as error:
            raise PoolError(f"cannot add {name!r}. {' '.join(error.messages)}") from None
        user.set_password(password)
        user.save()
        self.stdout.write(f"Added the {'operator' if operator else 'user'} {user.username}.")


def _read_password(from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        return None
    password = getpass("Password: ")
    if getpass("Password, again: ") != password:
        raise PoolError("the two passwords differ. Try again.")
    return password
