import subprocess


def complaint(result: subprocess.CompletedProcess[str], status: int = 1) -> str:
    """The one line with which a command failed."""
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("gpupool: ")
    return line
