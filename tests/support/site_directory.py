"""A real slapd, which demands TLS and shows strangers nothing."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from tests.control.live.harness import eventually
from tests.support.network import free_ports
from tests.support.site_authority import new_certificates

BASE = "dc=example,dc=org"
PEOPLE, GROUPS, READER = f"ou=people,{BASE}", f"ou=groups,{BASE}", f"cn=reader,{BASE}"
SITE_PASSWORD = " pässword of the (site) "
READERS_PASSWORD = "secret of the reader"

_CONFIGURATION = """
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile {files.server}
TLSCertificateKeyFile {files.key}
# As Active Directory does, it lets a name with an empty password in, as a stranger.
allow bind_anon_dn
database mdb
suffix {base}
directory {folder}
dbnosync
rootdn cn=root,{base}
rootpw root
access to attrs=userPassword by tls_ssf=128 anonymous auth
access to * by dn={reader} read
"""


class Slapd:
    def __init__(self, folder):
        ldap = pytest.importorskip("ldap", reason="needs the extra `ldap`")
        if not (program := shutil.which("slapd", path=f"{os.environ['PATH']}:/usr/sbin")):
            pytest.skip("needs slapd")
        self.files = new_certificates(folder)
        plain, secure = free_ports(2)
        self.url, self.tls_url = f"ldap://127.0.0.1:{plain}", f"ldaps://127.0.0.1:{secure}"
        (configuration := folder / "slapd.conf").write_text(
            _CONFIGURATION.format(files=self.files, base=BASE, folder=folder, reader=READER)
        )
        urls = f"{self.url} {self.tls_url}"
        self.process = subprocess.Popen([program, "-d", "0", "-f", configuration, "-h", urls])
        eventually(lambda: listens(plain))
        self.root = ldap.initialize(self.url)
        self.root.simple_bind_s(f"cn=root,{BASE}", "root")
        self.add(BASE, objectClass=["dcObject", "organization"], o="example")
        for branch in (PEOPLE, GROUPS):
            self.add(branch, objectClass="organizationalUnit")
        self.add(READER, objectClass="person", sn="reader", userPassword=READERS_PASSWORD)

    def close(self):
        self.process.kill()
        self.process.wait()

    def variables(self, **changed):
        usual = {
            "URL": self.url,
            "CA_FILE": str(self.files.authority),
            "BIND_DN": READER,
            "BIND_PASSWORD": READERS_PASSWORD,
            "USER_BASE": PEOPLE,
            "GROUP_BASE": GROUPS,
            "OPERATORS": "GPU Admins",
            "USERS": "lab, students,",
            "VIEWERS": "auditors",
        }
        return {f"GPUPOOL_LDAP_{name}": value for name, value in {**usual, **changed}.items()}

    def add(self, dn, **attributes):
        lists = {name: [value] if isinstance(value, str) else value for name, value in attributes.items()}
        self.root.add_s(dn, [(name, [each.encode() for each in values]) for name, values in lists.items()])
        return dn

    def add_person(self, name, gid=100, cn="someone", rdn=None):
        numbers = {"uidNumber": "1000", "gidNumber": str(gid), "homeDirectory": "/"}
        kinds = ["account", "posixAccount"]
        dn = f"{rdn or f'uid={name}'},{PEOPLE}"
        return self.add(dn, objectClass=kinds, uid=name, cn=cn, userPassword=SITE_PASSWORD, **numbers)

    def add_posix_group(self, name, *members, gid=500):
        listed = {"memberUid": members} if members else {}
        return self.add(f"cn={name},{GROUPS}", objectClass="posixGroup", gidNumber=str(gid), **listed)

    def add_group_of_names(self, name, *members):
        return self.add(f"cn={name},{GROUPS}", objectClass="groupOfNames", member=members)

    def empty(self):
        for branch in (PEOPLE, GROUPS):
            for dn, _ in self.root.search_s(branch, scope=1):
                self.root.delete_s(dn)


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
