"""Runs the services of docker-compose.yml as plain processes on loopback, with folders for volumes.

Commands, variables, mounts, health checks and the order of starting all come from that file and the
Dockerfile. Only ports and paths are changed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.support.network import free_ports
from tests.support.pool import Home, wait_until
from tests.support.services import _program as find_program
from tools.toolchain import ROOT

HOST = "127.0.0.1"
JOIN_TOKEN = "a-join-token-for-the-tests"
PORTS = ("5432", "8443", "8470", "8471", "8472", "8473", "8474", "8480")
RELAY_PORTS = 20
_PATH = re.compile(r"(?<![\w.])/(?:data|etc|run|tls|var)\b[\w./-]*")


class _Loader(yaml.SafeLoader):
    """Knows Compose's `!reset`."""


_Loader.add_constructor("!reset", lambda loader, node: None)


def read_compose(name, variables):
    def value(match):
        variable, operator, word = match.groups()
        assert variable in variables or operator == "-", f"{name} needs {variable}"
        return variables.get(variable, word)

    return yaml.load(re.sub(r"\$\{(\w+):([?-])([^}]*)\}", value, (ROOT / name).read_text()), _Loader)


class Stack:
    def __init__(self, *overrides, **variables):
        for program in ("caddy", "redis-server", "postgres"):
            find_program(program)
        variables |= {"GPUPOOL_HOST": HOST, "GPUPOOL_JOIN_TOKEN": JOIN_TOKEN}
        self.services = read_compose("docker-compose.yml", variables)["services"]
        for override in overrides:
            for name, changes in read_compose(override, variables)["services"].items():
                self.services[name]["environment"] |= changes["environment"]
        ports = free_ports(len(PORTS) + RELAY_PORTS)
        self.ports = dict(zip(PORTS, ports, strict=False))
        self._relay_ports = f"{ports[len(PORTS)]}-{ports[-1]}"
        self.url = f"https://{HOST}:{self.ports['8443']}"
        self.plain_url = f"http://{HOST}:{self.ports['8470']}"
        self._started = {}
        self._resources = ExitStack()
        # Not a test's folder, which is too deep for sockets and closed to PostgreSQL's user.
        self.folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        shutil.copytree(ROOT / "deploy", self.folder / "deploy", ignore=shutil.ignore_patterns("*.pem"))
        self._home = self._resources.enter_context(Home(self.folder / "home"))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self._resources:
            # Before the stores go, as `docker compose down` would.
            for process in reversed(self._started.values()):
                process.terminate()
                process.wait(60)

    def volume(self, name):
        (path := self.folder / name.lstrip("/")).parent.mkdir(exist_ok=True)
        if not path.exists():
            path.mkdir()
        return path

    def logs(self):
        return "".join(f"--- {log.stem}\n{log.read_text()}" for log in self.folder.glob("*.log"))

    def up(self, name):
        """As `docker compose up -d NAME`."""
        for needed, wish in self.services[name].get("depends_on", {}).items():
            self.up(needed)
            if wish["condition"] == "service_completed_successfully":
                assert self._started[needed].wait(120) == 0, self.logs()
            elif wish["condition"] == "service_healthy":
                self._await_health(needed)
        if name not in self._started:
            self._started[name] = self._start(name)

    def exec(self, name, *command, **options):
        """As `docker compose exec NAME COMMAND...`."""
        command = [self._moved(name, word) for word in command]
        environment = self._home.env | self._environment(name)
        return subprocess.run(command, env=environment, capture_output=True, text=True, **options)

    def _await_health(self, name):
        kind, *check = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"

        def is_healthy():
            assert all(each.poll() in (None, 0) for each in self._started.values()), self.logs()
            return self.exec(name, *check).returncode == 0

        wait_until(is_healthy, f"{name} to be healthy", 150)

    def _start(self, name):
        options = {}
        if name == "postgres":
            command, options = self._postgres_entry_point()
        else:
            command = [self._moved(name, word) for word in self.services[name]["command"]]
        if command[:2] == ["gpupool", "server"]:
            command += ["--host", HOST]
        elif name == "proxy":
            settings = self.folder / "deploy/Caddyfile"
            text = self._moved(name, settings.read_text()).replace(" server:", f" {HOST}:")
            settings.write_text(text.replace("\n{\n", f"\n{{\ndefault_bind {HOST}\n", 1))
        with (self.folder / f"{name}.log").open("w") as log:
            options |= {"env": self._environment(name), "cwd": self.folder, "stdout": log, "stderr": log}
            return self._home.spawn(command, **options)

    def _postgres_entry_point(self):
        """What the image does at its first start."""
        settings = self.services["postgres"]["environment"]
        user, method = settings["POSTGRES_USER"], settings["POSTGRES_HOST_AUTH_METHOD"]
        data, sockets = (
            self._moved("postgres", path) for path in ("/var/lib/postgresql/data", "/var/run/postgresql")
        )
        options = {"user": "nobody"} if os.geteuid() == 0 else {}
        for folder in (data, sockets) if options else ():
            shutil.chown(folder, "nobody")
        server = [find_program("postgres"), "-D", data, "-F"]
        quietly = {"check": True, "capture_output": True, "text": True, "cwd": "/", **options}
        subprocess.run(
            [
                find_program("initdb"),
                "-D",
                data,
                "-U",
                user,
                "-A",
                method,
                "-E",
                "UTF8",
                "--locale=C.UTF-8",
                "-N",
            ],
            **quietly,
        )
        subprocess.run(
            [server[0], "--single", *server[1:], "postgres"], input=f"CREATE DATABASE {user}", **quietly
        )
        return [*server, "-h", HOST, "-k", sockets], options

    def _environment(self, name):
        service = self.services[name]
        settings = service.get("environment", {})
        if "build" in service:
            image = (ROOT / service["build"]["dockerfile"]).read_text()
            # Not its GPUPOOL_FIRST_UID: other uids may be unable to read the checkout.
            settings = {"GPUPOOL_HOME": re.search(r"GPUPOOL_HOME=(\S+)", image)[1]} | settings
        environment = {key: self._moved(name, value) for key, value in settings.items()}
        if "GPUPOOL_RELAY_PORTS" in settings:
            environment |= {"GPUPOOL_RELAY_PORTS": self._relay_ports, "GPUPOOL_LISTEN": HOST}
            environment["GPUPOOL_STOP_SESSIONS_ON_EXIT"] = "1"  # as the end of its container does
        return environment | {
            "PATH": f"{Path(sys.executable).parent}:{self._home.env['PATH']}",
            "PGPORT": str(self.ports["5432"]),
            "XDG_CONFIG_HOME": str(self.folder),
        }

    def _moved(self, name, text):
        """A path that the service has not mounted fails here, as it would in a container."""
        places = {"/etc/gpupool": self.folder / "deploy"} if "build" in self.services[name] else {}
        for mount in self.services[name]["volumes"]:
            source, target, *_ = mount.split(":")
            places[target] = self.volume(source)

        def outside(match):
            (target,) = (target for target in places if Path(match[0]).is_relative_to(target))
            return str(places[target] / Path(match[0]).relative_to(target))

        text = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda match: str(self.ports[match[0]]), text)
        return _PATH.sub(outside, text)
