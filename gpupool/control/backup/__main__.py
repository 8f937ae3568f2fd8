"""`python -m gpupool.control.backup`, which `gpupool backup` and `gpupool restore` become."""

import argparse
import sys
from pathlib import Path

from gpupool.control import state_files
from gpupool.control.startup import set_up_django
from gpupool.control.store_settings import database_url
from gpupool.errors import PoolError


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("deed", choices=("write", "restore", "replace"))
    parser.add_argument("file", type=Path)
    given = parser.parse_args()
    try:
        print(_write(given.file) if given.deed == "write" else _restore(given.file, given.deed == "replace"))
    except (PoolError, OSError) as error:
        sys.exit(f"gpupool: {error}")


def _write(file: Path) -> str:
    if database_url() is None and not state_files.database().exists():
        raise PoolError(f"there is no {state_files.database()}. Give the server's GPUPOOL_HOME or URL.")
    set_up_django()
    from gpupool.control.backup.writing import write_backup  # models can be imported only now

    return f"Wrote {write_backup(file):,} rows and the pool's keys to {file}. Keep it secret."


def _restore(file: Path, may_replace: bool) -> str:
    if not file.is_file():
        raise PoolError(f"there is no file {file}. Name one that `gpupool backup` wrote.")
    set_up_django()
    from gpupool.control.backup.restoring import restore_backup

    made_at = restore_backup(file, may_replace).made_at
    return f"Restored the pool as it was at {made_at:%Y-%m-%d %H:%M} UTC. Start the server."


if __name__ == "__main__":
    main()
