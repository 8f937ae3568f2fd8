import base64
import json
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest

from gpupool.cli import glue as command
from gpupool.wire.nodes import GpuReport
from tests.control.api.harness import ok, refused

SCHEMAS = [Path("/etc/ldap/schema", name) for name in ("core.schema", "GLUE20.schema")]
SLAPADD = shutil.which("slapadd", path="/usr/sbin:/sbin")
# What a BDII has before its providers run.
ROOTS = """dn: o=glue
objectClass: organization
o: glue

dn: GLUE2GroupID=resource,o=glue
objectClass: GLUE2Group
GLUE2GroupID: resource

"""
H100 = "NVIDIA H100 80GB HBM3"


def card(index, uuid, name=H100, **fields):
    return GpuReport(index, uuid, name, "gpu", 85_520_809_984, **{"capability": 90} | fields)


@pytest.fixture
def mixed(pool, owner):
    """Of seven H100s, two are free, three in use, one is drained and one offline."""
    pool.add_node("gone", [card(0, "gone"), card(1, "old", "Tesla T4", capability=75)])
    pool.agents.clear()
    pool.let_pass(10)
    pool.add_node("node1", [card(0, "twice-used"), card(1, "twice-free")])
    pool.add_node("node2", [card(0, "twice-used")])
    pool.add_node("node3", [card(0, "twice-free"), card(1, "free"), card(2, "drained", drained=True)])
    pool.add_node("node4", [card(0, "outsider", outsiders=1)])
    draining = pool.add_node("node5", [card(0, "draining")])
    pool.add_node("cpu", [GpuReport(0, "cpu", H100, "cpu", 1 << 30, capability=90)])
    for node in ("node2", "node5", "node5", "cpu"):
        owner.start(node=node)
    draining.change_gpu(drained=True)


@pytest.fixture
def loaded(tmp_path):
    """The entries that OpenLDAP holds once it has checked and added some LDIF."""
    if not (SLAPADD and all(schema.exists() for schema in SCHEMAS)):
        pytest.skip("needs slapd and glue-schema")

    def load(ldif):
        config = tmp_path / "slapd.conf"
        lines = [f"include {schema}" for schema in SCHEMAS]
        lines += ["moduleload back_mdb", "database mdb", "dbnosync", "suffix o=glue", f"directory {tmp_path}"]
        config.write_text("\n".join(lines) + "\n")
        adding = [SLAPADD, "-f", config, "-o", "value-check=yes"]
        subprocess.run(adding, input=ROOTS.encode() + ldif, check=True)
        listing = [Path(SLAPADD).with_name("slapcat"), "-f", config, "-o", "ldif-wrap=no"]
        entries = subprocess.check_output(listing, text=True).strip().split("\n\n")
        return [dict(map(attribute, entry.splitlines())) for entry in entries]

    return load


def attribute(line):
    name, _, value = line.partition(":")
    return name, base64.b64decode(value[1:]).decode() if value.startswith(":") else value[1:]


def pick(entities, *names):
    return [tuple(entity[name] for name in names) for entity in entities]


def extensions(entries, owner):
    own = [entry for entry in entries if entry.get("GLUE2ExtensionEntityForeignKey") == owner]
    return dict(pick(own, "GLUE2ExtensionKey", "GLUE2ExtensionValue"))


def test_each_card_counts_once_and_cpu_devices_never(owner, mixed):
    glue = ok(owner.get("glue.json?site=SITE-1"))
    assert pick(glue["AcceleratorEnvironment"], "Vendor", "Model", "Memory", "ComputeCapability") == [
        ("NVIDIA", H100, 85520, ["9.0"]),
        ("NVIDIA", "Tesla T4", 85520, []),
    ]
    assert pick(glue["ComputingManagerAccelerator"], "TotalNumbers", "TotalSlots", "UsedSlots") == [(8, 5, 3)]
    assert pick(glue["ComputingShareAccelerator"], "FreeSlots", "UsedSlots") == [(2, 3), (0, 0)]
    assert pick(glue["ExecutionEnvironment"], "TotalInstances", "UnavailableInstances") == [(7, 2), (1, 1)]
    assert pick(glue["ComputingShare"], "ServingState") == [("production",), ("closed",)]
    entities = [entity for kind in glue.values() for entity in kind]
    ids = {entity["ID"] for entity in entities}
    assert len(ids) == len(entities)
    assert {key for entity in entities for key in entity["Associations"].values()} - ids == {"SITE-1"}


def test_ids_outlast_changes_but_differ_between_sites(pool, owner, node1):
    def ids(site):
        return {each["ID"] for kind in ok(owner.get(f"glue.json?site={site}")).values() for each in kind}

    before = ids("a")
    pool.now += 10
    assert (ids("a"), ids("b") & before) == (before, set())


def test_openldap_takes_the_ldif(owner, mixed, loaded):
    entries = loaded(owner.get("glue.ldif?site=SITE-1&quality=testing").content)
    service, *_ = entries[2:]
    assert pick([service], "GLUE2ServiceAdminDomainForeignKey", "GLUE2ServiceQualityLevel") == [
        ("SITE-1", "testing")
    ]
    share = next(entry for entry in entries if entry.get("GLUE2ComputingShareFreeSlots") == "2")
    assert extensions(entries, share["GLUE2ShareID"])["ComputingShareAcceleratorUsedSlots"] == "3"
    assert extensions(entries, share["GLUE2ComputingShareExecutionEnvironmentForeignKey"]) == {
        "AcceleratorEnvironmentType": "GPU",
        "AcceleratorEnvironmentNumbers": "1",
        "AcceleratorEnvironmentVendor": "NVIDIA",
        "AcceleratorEnvironmentModel": H100,
        "AcceleratorEnvironmentMemory": "85520",
        "AcceleratorEnvironmentComputeCapability": "9.0",
    }
    (manager,) = (entry["GLUE2ManagerID"] for entry in entries if "GLUE2ManagerID" in entry)
    assert extensions(entries, manager)["ComputingManagerAcceleratorTotalSlots"] == "5"


def test_any_name_arrives_whole(pool, owner, loaded):
    names = ['a,b+c="d"\\;<e>#', ":colon", "<file", "Größe 加速", "cdn: x", "é" * 255]
    pool.add_node("node1", [card(n, f"GPU-{n}", name) for n, name in enumerate([*names, " "])])
    ldif = owner.get("glue.ldif?site=%20Z%C3%BCrich,o%3Dx%20").content
    entries = loaded(ldif)
    models = [each for each in entries if each.get("GLUE2ExtensionKey") == "AcceleratorEnvironmentModel"]
    assert {each["GLUE2ExtensionValue"] for each in models} == {*names, "UNDEFINEDVALUE"}
    assert entries[2]["GLUE2ServiceAdminDomainForeignKey"] == "Zürich,o=x"
    assert ldif.count(b"dn:") == len(entries) - 2


def test_a_pool_with_no_gpu(owner, loaded):
    entries = loaded(owner.get("glue.ldif").content)
    assert [each["GLUE2ComputingManagerTotalSlots"] for each in entries if "GLUE2ManagerID" in each] == ["0"]


def test_refusals(owner, stranger):
    refused(stranger.get("glue.ldif"), 401)
    for query in ("site=", "site=%20", "site=a%0Ab", "site=" + "a" * 201, "quality=good"):
        refused(owner.get(f"glue.ldif?{query}"), 400)


def test_the_command_prints_both_forms(owner, node1, loaded, monkeypatch, capsys):
    class SignedIn:
        def get(self, route, reply):
            return msgspec.json.decode(owner.get(route).content, type=reply)

    monkeypatch.setattr(command, "signed_in_pool", SignedIn)
    command.glue("A&B")
    assert loaded(capsys.readouterr().out.encode())[2]["GLUE2ServiceAdminDomainForeignKey"] == "A&B"
    command.glue(as_json=True)
    assert pick(json.loads(capsys.readouterr().out)["AcceleratorEnvironment"], "Model") == [("Model A",)]
