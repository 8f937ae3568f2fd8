"""`nvidia-smi` inside a session. Output and exit statuses are those that scripts expect of NVIDIA's."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from gpupool.client.agents import LeaseEnded
from gpupool.client.monitoring import smi_fields, smi_table
from gpupool.client.monitoring.cards import Card, driver_version, find_by_bus_id, find_by_serial, find_by_uuid
from gpupool.client.monitoring.smi_options import HELP, Lacking, Options, Rejected, parse
from gpupool.errors import PoolError

BAD_ARGUMENT, NOT_FOUND, GPU_LOST, OTHER_FAILURE = 2, 6, 15, 255


class Streams(Protocol):
    def print(self, text: str) -> None: ...
    def complain(self, text: str) -> None: ...
    def stays_for(self, seconds: float) -> bool: ...


def run(cards: Sequence[Card], arguments: list[str], streams: Streams) -> int:
    try:
        options = parse(arguments)
        if not (chosen := _choose(cards, options.ids)):
            streams.print("No devices were found\n")
            return NOT_FOUND
        first = True
        while first or (options.period and streams.stays_for(options.period)):
            streams.print("".join(f"{line}\n" for line in _report(cards, chosen, options, first)))
            first = False
    except Rejected as error:
        streams.print(f"{error}\n\n")
        return BAD_ARGUMENT
    except Lacking as error:
        streams.complain(str(error))
        return BAD_ARGUMENT
    except PoolError as error:
        streams.complain(str(error))
        return GPU_LOST if isinstance(error, LeaseEnded) else OTHER_FAILURE
    return 0


def _choose(cards: Sequence[Card], ids: list[str] | None) -> Sequence[Card]:
    if ids is None:
        return cards
    numbered = {str(card.index): card for card in cards}
    found = [
        numbered.get(name)
        or find_by_uuid(cards, name)
        or find_by_bus_id(cards, name)
        or find_by_serial(cards, name)
        for name in ids
    ]
    return [card for card in cards if card in found] if all(found) else []


def _report(cards: Sequence[Card], chosen: Sequence[Card], options: Options, first: bool) -> Iterator[str]:
    match options.report:
        case "help":
            yield HELP
        case "fields":
            yield from smi_fields.GPU_FIELDS
        case "version":
            yield from smi_table.versions(driver_version(cards))
        case "list":
            yield from (
                f"GPU {card.index}: {card.read('name')} (UUID: {card.read('uuid')})" for card in chosen
            )
        case "table":
            yield from smi_table.table([smi_fields.Subject(cards, card) for card in chosen])
        case "gpus" | "processes":
            yield from _query(cards, chosen, options, first)


def _query(cards: Sequence[Card], chosen: Sequence[Card], options: Options, first: bool) -> Iterator[str]:
    about_gpus = options.report == "gpus"
    fields = [smi_fields.find(name, about_gpus) for name in options.fields]
    if first and options.header:
        yield ", ".join(field.heading for field in fields)
    for card in chosen:
        for process in [None] if about_gpus else card.processes():
            subject = smi_fields.Subject(cards, card, process)
            yield ", ".join(field.cell(subject, options.units) for field in fields)
