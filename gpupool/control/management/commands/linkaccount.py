from argparse import ArgumentParser
from typing import Any

from gpupool.control.audit.commands import AuditedCommand
from gpupool.control.sign_in import links


class Command(AuditedCommand):
    help = "Gives an account to the next person of the site who signs in with its name. Removes its password."
    shown_options = ("undo",)

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--undo", action="store_true", help="make it a local account again")

    def handle(self, *, name: str, undo: bool, **options: Any) -> None:
        if undo:
            self.stdout.write(f"{links.unlink(name).username} is now a local account, with no password.")
        else:
            self.stdout.write(f"The site's next sign-in as {links.offer(name).username} gets this account.")
