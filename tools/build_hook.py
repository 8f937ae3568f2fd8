"""Compiles the C and the panel whenever the package is built or installed."""

import subprocess
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for step in ("tools.build_native", "tools.build_panel"):
            subprocess.run([sys.executable, "-m", step], cwd=self.root, check=True)
        # The C is loaded without Python's API, so one wheel serves every Python 3.
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-linux_x86_64"
