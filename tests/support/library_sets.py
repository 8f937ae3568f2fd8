"""Tiny files, laid out as NVIDIA's wheels and toolkits lay out the real libraries."""

import zipfile
from pathlib import Path


def wheel_files(wheel: str, folder: str, *sonames: str) -> dict[str, str]:
    """`wheel` is written as in `nvidia_cublas-13.1.0.3`."""
    name, version = wheel.split("-")
    files = {f"nvidia/{folder}/lib/{soname}": f"{soname} of {wheel}" for soname in sonames}
    files[f"{wheel}.dist-info/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files[f"{wheel}.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = "".join(f"{path},,{len(text)}\n" for path, text in files.items())
    return files | {f"{wheel}.dist-info/RECORD": f"{record}{wheel}.dist-info/RECORD,,\n"}


def install(site: Path, wheel: str, folder: str, *sonames: str) -> Path:
    """Returns the folder of the libraries."""
    for path, text in wheel_files(wheel, folder, *sonames).items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
    return site / "nvidia" / folder / "lib"


def publish(index: Path, wheel: str, folder: str, *sonames: str) -> None:
    index.mkdir(exist_ok=True)
    with zipfile.ZipFile(index / f"{wheel}-py3-none-any.whl", "w") as archive:
        for path, text in wheel_files(wheel, folder, *sonames).items():
            archive.writestr(path, text)


def toolkit(folder: Path, *names: str) -> Path:
    """Each file, named as in `libcublas.so.13.1.0.3`, gets a link with its soname."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text(name)
        (folder / ".".join(name.split(".")[: 4 if "builtins" in name else 3])).symlink_to(name)
    return folder


def site_packages(environment: Path) -> Path:
    return environment / "lib/python3.12/site-packages"
