"""What can be checked of the deployment's files without running them."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.deployment.stack import JOIN_TOKEN, read_compose
from tests.deployment.units import Unit
from tests.packaging.old_system import from_conda_forge
from tools.toolchain import ROOT

VARIABLES = {"GPUPOOL_HOST": "head", "GPUPOOL_JOIN_TOKEN": JOIN_TOKEN}
SERVICES = read_compose("docker-compose.yml", VARIABLES)["services"]


def test_the_compose_files_fit_the_schema(tmp_path):
    override = read_compose("deploy/compose.cpu.yml", VARIABLES)
    (tmp_path / "cpu.json").write_text(json.dumps(override))
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    result = subprocess.run(
        [*check, ROOT / "docker-compose.yml", tmp_path / "cpu.json"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_only_the_proxy_and_the_agents_port_face_other_machines():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {
        "controller": ["8471:8471"],
        "proxy": ["8443:8443", "8470:8470", "127.0.0.1:8473:8473"],
    }


def test_the_stores_are_out_of_reach_of_users_code():
    assert SERVICES["postgres"]["network_mode"] == SERVICES["redis"]["network_mode"] == "none"
    for agent in ("agent", "cpu-agent"):
        assert [mount.split(":")[0] for mount in SERVICES[agent]["volumes"]] == [agent, "/run/gpupool"]


def test_the_image_is_given_what_it_copies():
    assert "COPY deploy/carry-over.sh /etc/gpupool/\n" in (ROOT / "deploy/Dockerfile").read_text()
    assert "!deploy/carry-over.sh" in (ROOT / ".dockerignore").read_text().splitlines()


@pytest.mark.exhaustive
def test_compose_itself_reads_the_files():
    compose = from_conda_forge("compose", "docker-compose") / "bin/docker-compose"

    def services(*options):
        command = [compose, "-f", "docker-compose.yml", *options, "config", "--format", "json"]
        return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | VARIABLES))["services"]

    everything = services("--profile", "cpu")
    for name, service in SERVICES.items():
        assert everything[name].get("environment") == service.get("environment")
        assert everything[name]["command"] == service.get("command")
    assert set(everything) - set(services()) == {"cpu-agent"}
    agent = services("-f", "deploy/compose.cpu.yml")["agent"]
    assert (agent["environment"]["GPUPOOL_CPU"], agent.get("deploy")) == ("1", None)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("name", ["gpupool-server.service", "gpupool-agent.service"])
def test_systemd_finds_no_fault_in_a_unit(name, tmp_path):
    (tmp_path / name).write_text(Unit(name).text)
    result = subprocess.run(["systemd-analyze", "verify", tmp_path / name], capture_output=True, text=True)
    # It only warns of a setting that it does not know, and also of faults in the machine's own units.
    assert (result.returncode, name in result.stderr) == (0, False), result.stderr
