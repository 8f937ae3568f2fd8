"""From folders on the disk to what executors read."""

import os
import site
import tempfile
from pathlib import Path

import pytest

from gpupool import native
from gpupool_agent.libraries import added, inventory, search
from gpupool_agent.libraries.inventory import Inventory
from tests.support.library_sets import install, site_packages, toolkit

VARIABLES = ("PATH", "CUDA_HOME", "CONDA_PREFIX", "LD_LIBRARY_PATH")


class Machine:
    def __init__(self, root, for_other_users=False):
        self.store, self.catalogue = root / "libraries", root / "catalogue"
        self.catalogue.mkdir()
        self.inventory = Inventory(self.store, self.catalogue, for_other_users)

    def add(self, folder):
        entry = added.link(self.store, folder)
        self.inventory.refresh()
        return entry

    def files(self, entry):
        return list(map(Path, (self.catalogue / entry).read_text().splitlines()))

    def names(self, entry):
        return [file.name for file in self.files(entry)]

    def listing(self):
        return sorted(str(path.relative_to(self.catalogue)) for path in self.catalogue.rglob("*"))


@pytest.fixture(autouse=True)
def _no_libraries_of_this_machine(monkeypatch, tmp_path):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(site, "getsitepackages", lambda: [tmp_path / "own"])
    monkeypatch.setattr(site, "ENABLE_USER_SITE", False)
    monkeypatch.setattr(search, "SYSTEM_FOLDERS", [tmp_path / "system"])
    monkeypatch.setattr(search, "TOOLKITS", tmp_path / "local")


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_each_library_follows_its_companions_of_the_same_cuda(machine, tmp_path):
    site = site_packages(tmp_path / "env")
    parts = ["adv", "cnn", "engines_precompiled", "ext", "graph", "heuristic", "ops"]
    cudnn = ["libcudnn.so.9", *(f"libcudnn_{part}.so.9" for part in parts)]
    install(site, "nvidia_cudnn_cu12-9.10.2.21", "cudnn", *cudnn)
    install(site, "nvidia_cublas_cu12-12.8.4.1", "cublas", "libcublas.so.12", "libcublasLt.so.12")
    install(
        site, "nvidia_cuda_nvrtc_cu12-12.8.93", "cuda_nvrtc", "libnvrtc.so.12", "libnvrtc-builtins.so.12.8"
    )
    install(site, "nvidia_nvjitlink_cu12-12.8.93", "nvjitlink", "libnvJitLink.so.12")
    install(site, "nvidia_cusparse_cu12-12.5.8.93", "cusparse", "libcusparse.so.12")
    install(site, "nvidia_cusolver_cu12-11.7.3.90", "cusolver", "libcusolver.so.11")
    install(site, "nvidia_cublas-13.1.0.3", "cu13", "libcublas.so.13", "libcublasLt.so.13")
    compiler = ["libnvrtc-builtins.so.13.0", "libnvrtc.so.13"]
    install(site, "nvidia_cuda_nvrtc-13.0.88", "cu13", *compiler, "libnvrtc-builtins.alt.so.13.0")
    install(site, "nvidia_nvjitlink-13.0.88", "cu13", "libnvJitLink.so.13")
    install(site, "nvidia_cusparse-12.6.3.3", "cu13", "libcusparse.so.12")
    install(site, "nvidia_cusolver-12.0.4.66", "cu13", "libcusolver.so.12")
    install(site, "nvidia_cufft-12.0.0.61", "cu13", "libcufft.so.12")
    new = install(site, "nvidia_curand-10.4.0.35", "cu13", "libcurand.so.10")
    machine.add(tmp_path / "env")

    assert machine.files("libcublas.so.13/13.1.0") == [new / "libcublasLt.so.13", new / "libcublas.so.13"]
    assert machine.names("libcublasLt.so.12/12.8.4") == ["libcublasLt.so.12"]
    assert machine.names("libcurand.so.10/10.4.0") == ["libcurand.so.10"]
    assert machine.names("libcufft.so.12/12.0.0") == ["libnvJitLink.so.13", *compiler, "libcufft.so.12"]
    assert machine.names("libcusparse.so.12/12.5.8") == ["libnvJitLink.so.12", "libcusparse.so.12"]
    assert machine.names("libcusparse.so.12/12.6.3") == ["libnvJitLink.so.13", "libcusparse.so.12"]
    solver = ["libnvJitLink.so.13", "libcublasLt.so.13", "libcublas.so.13", "libcusparse.so.12"]
    assert machine.files("libcusolver.so.12/12.0.4") == [
        new / name for name in (*solver, "libcusolver.so.12")
    ]
    assert machine.files("libcusolver.so.11/11.7.3")[-2] == site / "nvidia/cusparse/lib/libcusparse.so.12"
    order = ["graph", "ops", "cnn", "adv", "heuristic", "engines_precompiled", "ext"]
    assert machine.names("libcudnn.so.9/9.10.2") == [
        *("libcublasLt.so.12", "libnvrtc-builtins.so.12.8", "libnvrtc.so.12"),
        *(f"libcudnn_{part}.so.9" for part in order),
        "libcudnn.so.9",
    ]


def test_a_toolkits_files_are_listed_by_their_sonames(machine, tmp_path):
    names = ["libcudnn.so.9.19.0", "libnvrtc.so.13.1.80", "libnvrtc-builtins.so.13.1.80"]
    folder = toolkit(tmp_path / "cuda/lib64", *names, "libnvrtc-builtins.so.13.0.88")
    machine.add(tmp_path / "cuda")
    sonames = ["libnvrtc-builtins.so.13.1", "libnvrtc.so.13", "libcudnn.so.9"]
    assert machine.files("libcudnn.so.9/9.19.0") == [folder / name for name in sonames]


def test_a_wheels_folder_stands_for_its_site_packages_but_a_toolkits_for_itself(machine, tmp_path):
    machine.add(install(tmp_path / "site", "nvidia_cudnn_cu13-9.19.0.56", "cudnn", "libcudnn.so.9"))
    machine.add(toolkit(tmp_path / "opt/nvidia/cuda/lib", "libcurand.so.10.4.0.35"))
    paths = {Path(held.path) for held in machine.inventory.reports}
    assert paths == {tmp_path / "site", tmp_path / "opt/nvidia/cuda/lib"}


def test_newest_follows_sets_as_they_come_and_go(machine, tmp_path):
    machine.add(toolkit(tmp_path / "later", "libcudnn.so.9.10.0"))
    machine.add(toolkit(tmp_path / "earlier", "libcudnn.so.9.8.0"))
    newest = machine.catalogue / "libcudnn.so.9/newest"
    assert newest.readlink() == Path("9.10.0")
    added.remove(machine.store, "later")
    machine.inventory.refresh()
    assert newest.readlink() == Path("9.8.0")
    assert machine.listing() == ["libcudnn.so.9", "libcudnn.so.9/9.8.0", "libcudnn.so.9/newest"]
    added.remove(machine.store, "earlier")
    machine.inventory.refresh()
    assert machine.listing() == []


def test_sets_are_found_in_the_usual_places_and_added_ones_win(machine, tmp_path, monkeypatch):
    sites = [tmp_path / "own", site_packages(tmp_path / "env")]
    for each in sites:
        install(each, "nvidia_curand-10.4.0.35", "cu13", "libcurand.so.10")
    names = ["home/lib64", "conda/lib", "local/cuda-13.0/lib64", "loader", "system"]
    folders = [toolkit(tmp_path / name, "libcurand.so.10.4.0.35") for name in names]
    (tmp_path / "local/cuda").symlink_to("cuda-13.0")
    for name, folder in zip(VARIABLES, ("env/bin", "home", "conda", "loader"), strict=True):
        monkeypatch.setenv(name, str(tmp_path / folder))
    machine.inventory.refresh()
    assert [(Path(held.path), held.name) for held in machine.inventory.reports] == [
        (place, None) for place in (*sites, *folders)
    ]
    assert machine.files("libcurand.so.10/newest")[0].is_relative_to(sites[0])
    machine.add(toolkit(tmp_path / "mine", "libcurand.so.10.4.0.35"))
    assert machine.files("libcurand.so.10/newest") == [tmp_path / "mine/libcurand.so.10"]
    assert machine.inventory.reports[0].name == "mine"


def test_stubs_stand_ins_and_unwritable_paths_are_no_sets(machine, tmp_path, monkeypatch):
    monkeypatch.setattr(native, "BUILT", tmp_path / "built")
    names = ["cuda/lib64/stubs", "built/shim", "two\nlines", "sound"]
    folders = [toolkit(tmp_path / name, "libcublas.so.13.1.0.3") for name in names]
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(map(str, folders)))
    machine.inventory.refresh()
    assert [held.path for held in machine.inventory.reports] == [str(tmp_path / "sound")]


def test_folders_are_read_only_when_they_have_changed(machine, tmp_path, monkeypatch):
    install(tmp_path / "own", "nvidia_curand-10.4.0.35", "cu13", "libcurand.so.10")
    machine.inventory.refresh()
    machine.inventory.refresh()
    with monkeypatch.context() as patch:
        patch.setattr(inventory, "read_set", lambda place: pytest.fail(f"{place} was read again"))
        machine.inventory.refresh()
    install(tmp_path / "own", "nvidia_cufft-12.0.0.61", "cu13", "libcufft.so.12")
    os.utime(tmp_path / "own", (1, 1))  # whatever the clock's grain
    machine.inventory.refresh()
    assert machine.names("libcufft.so.12/12.0.0") == ["libcufft.so.12"]


def test_other_users_can_read_the_catalogue_and_all_that_it_lists(tmp_path, caplog):
    caplog.set_level("WARNING")
    machine = Machine(tmp_path, for_other_users=True)
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as shared:
        Path(shared).chmod(0o755)
        toolkit(Path(shared), "libcurand.so.10.4.0.35")
        (Path(shared) / "libcurand.so.10").chmod(0o644)
        umask = os.umask(0o077)
        try:
            machine.add(Path(shared))
            machine.add(toolkit(tmp_path / "closed", "libcurand.so.10.4.0.35"))
        finally:
            os.umask(umask)
    assert machine.files("libcurand.so.10/newest") == [Path(shared).resolve() / "libcurand.so.10"]
    entry = machine.catalogue / "libcurand.so.10/10.4.0"
    assert [path.stat().st_mode & 0o777 for path in (machine.store, entry.parent, entry)] == [
        0o755,
        0o755,
        0o644,
    ]
    assert f"open {tmp_path / 'closed'} to all users" in caplog.text
