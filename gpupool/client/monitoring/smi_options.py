"""The arguments that the session's `nvidia-smi` takes."""

from dataclasses import dataclass, field
from typing import Literal

Report = Literal["table", "list", "gpus", "processes", "help", "fields", "version"]

HELP = """\
gpupool's stand-in for nvidia-smi. It shows the vGPUs and the processes of this session.

  nvidia-smi                                    a table
  nvidia-smi -L                                 a list
  nvidia-smi --query-gpu=FIELD,... FORMAT       fields: see --help-query-gpu
  nvidia-smi --query-compute-apps=FIELD,... FORMAT
                                                fields: pid, process_name, used_memory, gpu_uuid...
  nvidia-smi --version

  FORMAT       --format=csv[,noheader][,nounits]
  -i ID,...    only these GPUs: by index, UUID, PCI bus id or serial number
  -l [S], -lms MS
               again and again, at this interval"""

SWITCHES: dict[str, Report] = {
    "-L": "list",
    "--list-gpus": "list",
    "-h": "help",
    "--help": "help",
    "--help-query-gpu": "fields",
    "--version": "version",
}
QUERIES: dict[str, Report] = {"--query-gpu": "gpus", "--query-compute-apps": "processes"}
LOOP_UNITS = {"-l": 1.0, "--loop": 1.0, "-lms": 0.001, "--loop-ms": 0.001}
USUAL_PERIOD = 5.0
LONGEST_PERIOD = 86400.0


class Rejected(Exception):
    """NVIDIA's command rejects it too, with this line on stdout."""


class Lacking(Exception):
    """NVIDIA's command may take it."""


@dataclass
class Options:
    report: Report = "table"
    fields: list[str] = field(default_factory=list)
    ids: list[str] | None = None
    header: bool = True
    units: bool = True
    period: float | None = None


def parse(arguments: list[str]) -> Options:
    options, formats, words = Options(), None, list(arguments)
    while words:
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if word in SWITCHES:
            options.report = SWITCHES[word]
            continue
        if name not in (*QUERIES, *LOOP_UNITS, "--format", "-i", "--id"):
            raise Lacking(
                f"a session's nvidia-smi is a small stand-in, and lacks {word!r}. "
                "`nvidia-smi --help` lists what it has."
            )
        if not equals and words and not words[0].startswith("-"):
            value = words.pop(0)
        items = [item.strip() for item in value.split(",")]
        if name in LOOP_UNITS:
            options.period = _period(name, value)
        elif not value:
            raise Rejected(f"Missing value for {name} argument. Please run 'nvidia-smi -h' for help.")
        elif name in QUERIES:
            options.report, options.fields = QUERIES[name], items
        elif name == "--format":
            formats = set(items)
        else:
            options.ids = items
    if options.fields or formats:
        _apply_formats(options, formats or set())
    return options


def _period(name: str, value: str) -> float:
    if not value:
        return USUAL_PERIOD
    if not (value.isdecimal() and len(value) < 12 and int(value)):
        raise Rejected("Invalid combination of input arguments. Please run 'nvidia-smi -h' for help.")
    return min(int(value) * LOOP_UNITS[name], LONGEST_PERIOD)


def _apply_formats(options: Options, formats: set[str]) -> None:
    if not options.fields or formats - {"csv", "noheader", "nounits"}:
        raise Rejected("Invalid combination of input arguments. Please run 'nvidia-smi -h' for help.")
    options.header, options.units = "noheader" not in formats, "nounits" not in formats
