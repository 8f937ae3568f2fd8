import subprocess
from pathlib import Path

import pytest
import yaml

from gpupool.cli.people.user_data import checked_source, filled_in
from gpupool.errors import PoolError
from gpupool.wire.people import IssuedToken

ISSUED = IssuedToken(1, "cloud-init", "5ec2e7", "0a1b2c3d")
WHEEL = "https://files.test/gpupool-0.1.0-py3-none-any.whl#sha256=00ff"


def contents(config):
    return {Path(file["path"]).name: file["content"] for file in config["write_files"]}


@pytest.mark.parametrize(("source", "builds"), [(WHEEL, False), ("git+https://git.test/@URL@.git@v1", True)])
def test_it_installs_from_the_url_alone(source, builds):
    text = filled_in(checked_source(f" {source}\r\n"), "http://head:8470", ISSUED)
    config = yaml.safe_load(text)
    assert text.startswith("#cloud-config\n")
    assert contents(config)["requirements.txt"] == f"{source}\n"
    assert ({"git", "gcc"} <= set(config["packages"])) == builds
    assert ISSUED.token not in str(config["runcmd"])


@pytest.mark.parametrize("source", ["gpupool", "gpupool.whl", "https://files.test/", f"{WHEEL}\nother", ""])
def test_what_pip_would_look_up_or_misread_is_refused(source):
    with pytest.raises(PoolError, match="URL of a wheel"):
        checked_source(source)


def test_the_pools_url_stays_text():
    url = "https://head/a$HOME;'b'#c"
    settings = contents(yaml.safe_load(filled_in(WHEEL, url, ISSUED)))["allocation.env"]
    script = f'{settings}echo "$GPUPOOL_URL $GPUPOOL_TOKEN $GPUPOOL_ALLOCATION"'
    assert subprocess.check_output(["sh", "-c", script], text=True) == f"{url} 5ec2e7 0a1b2c3d\n"
