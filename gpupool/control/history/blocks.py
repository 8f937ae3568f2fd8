"""The history in the database. Each moment lies in one tier alone, and moves on in one transaction.

Leases are granted through the same single writer. So a transaction takes one small batch, and all that it
writes is worked out before it begins, which is safe because nothing else writes these rows.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice, zip_longest
from typing import NamedTuple, TypeVar

import msgspec
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Length

from gpupool.control.history import points
from gpupool.control.history.points import Series
from gpupool.control.history.tiers import TIERS, Tier, floor
from gpupool.control.models import HistoryBlock
from gpupool.control.writers import in_line

T = TypeVar("T")

POOL = ""  # as a block's node
BATCH_BLOCKS = 64
BATCH_BYTES = 256 << 10

_decode = msgspec.msgpack.Decoder(Series).decode


class Span(NamedTuple):
    node: str
    start: int


def batch(sized: Iterable[tuple[T, int]]) -> Iterator[T]:
    """The first few, and always one."""
    room = BATCH_BYTES
    for item, size in islice(sized, BATCH_BLOCKS):
        yield item
        if (room := room - size) <= 0:
            return


def extend(series: Series, more: Series) -> None:
    for name, packed in more.items():
        series[name] = series.get(name, b"") + packed


def append(tier: Tier, additions: Mapping[Span, Series], instead_of: Collection[int] = ()) -> None:
    nodes, starts = zip(*additions, strict=True)
    stored = HistoryBlock.objects.filter(step=tier.step, node__in=set(nodes), start__in=set(starts))
    earlier = {Span(block.node, block.start): block.series for block in stored}
    blocks = []
    for span, more in additions.items():
        series = _decode(earlier[span]) if span in earlier else {}
        extend(series, more)
        encoded = msgspec.msgpack.encode(series)
        blocks.append(HistoryBlock(node=span.node, step=tier.step, start=span.start, series=encoded))
    with in_line(), transaction.atomic():
        HistoryBlock.objects.filter(id__in=instead_of).delete()
        HistoryBlock.objects.bulk_create(
            blocks, update_conflicts=True, update_fields=["series"], unique_fields=["node", "step", "start"]
        )


def thin(now: float) -> float | None:
    """Moves on, or drops, one batch of blocks. Returns how overdue it was, or None if there was none."""
    for tier, coarser in zip_longest(TIERS, TIERS[1:]):
        due = HistoryBlock.objects.filter(step=tier.step, start__lte=tier.due(now)).order_by("start")
        if not (ids := list(batch(due.values_list("id", Length("series"))[:BATCH_BLOCKS]))):
            continue
        chosen = list(due.filter(id__in=ids))
        if coarser:
            append(coarser, _thinned(chosen, coarser), instead_of=ids)
        else:
            HistoryBlock.objects.filter(id__in=ids).delete()
        return float(tier.due(now) - chosen[0].start)
    return None


def _thinned(blocks: list[HistoryBlock], coarser: Tier) -> dict[Span, Series]:
    additions: dict[Span, Series] = {}
    for block in blocks:
        series = {name: points.thinned(block.start, each) for name, each in _decode(block.series).items()}
        extend(additions.setdefault(Span(block.node, floor(block.start, coarser.span)), {}), series)
    return additions


def read(node: str, name: str, since: int) -> bytes:
    """One series from all tiers, in one query, so that a block that moves meanwhile is seen once."""
    reaching = Q()
    for tier in TIERS:
        reaching |= Q(node=node, step=tier.step, start__gt=since - tier.span)
    stored = HistoryBlock.objects.filter(reaching).values_list("series", flat=True)
    return b"".join(_decode(series).get(name, b"") for series in stored)
