"""The C compiler that CC names, and the programs that come with it."""

import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_compiler(*arguments: str | Path) -> str:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    return subprocess.check_output([*compiler, *arguments], cwd=ROOT, text=True).strip()


def run_binutil(name: str, *arguments: str | Path) -> str:
    program = run_compiler(f"-print-prog-name={name}")
    return subprocess.check_output([program, *arguments], text=True, env=os.environ | {"LC_ALL": "C"})
