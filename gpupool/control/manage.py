"""`python -m gpupool.control.manage`: manage.py, for an installed package."""

import sys

from django.core.management import execute_from_command_line

from gpupool.control.startup import prepare_database, set_up_django
from gpupool.errors import PoolError

# These may come before the server's first start, which would otherwise make the tables.
_ACCOUNT_COMMANDS = ("adduser", "changepassword", "signinlink")


def main() -> None:
    try:
        set_up_django()
        if sys.argv[1:] and sys.argv[1] in _ACCOUNT_COMMANDS:
            prepare_database()
        execute_from_command_line(["manage.py", *sys.argv[1:]])
    except PoolError as error:
        sys.exit(f"gpupool: {error}")


if __name__ == "__main__":
    main()
