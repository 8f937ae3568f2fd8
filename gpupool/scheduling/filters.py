"""Which kinds of GPU a session may have."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from gpupool.scheduling.compatibility import cannot_run
from gpupool.scheduling.gpu import Kind
from gpupool.sizes import format_size
from gpupool.wire.batch import BORROWED
from gpupool.wire.needs import Needs


@dataclass(frozen=True)
class Filter:
    models: tuple[str, ...] = ()  # any of them
    gpu_memory: int = 0  # the least that the card has
    labels: tuple[str, ...] = ()  # all of them
    needs: Needs = field(default_factory=Needs)
    largest: int | None = None  # the most that the card has, where it would count whole against a quota
    stays: bool = False  # the session cannot move, so a batch system could not take its GPU back

    @cached_property
    def key(self) -> str:
        """Quick to look up, since a string keeps its hash."""
        return repr(self)

    def objection(self, kind: Kind) -> str | None:
        """Why such a GPU will not do, as words that follow its name."""
        if not self.takes_model(kind.model):
            return f"is not {' or '.join(self.models)}"
        if lacking := self.lacking_labels(kind):
            return f"lacks the label {lacking[0]}"
        if self.stays and BORROWED in kind.labels:
            return "is only borrowed from a batch system"
        if kind.memory_total < self.gpu_memory:
            return f"has less than {format_size(self.gpu_memory)}"
        if self.largest is not None and kind.memory_total > self.largest:
            return "is larger than a quota leaves room for"
        return cannot_run(self.needs, kind.capability, kind.cuda, kind.real)

    def takes_model(self, model: str) -> bool:
        """By whole words, so that A10 is not A100."""
        return not self.models or any(_words(wanted) <= _words(model) for wanted in self.models)

    def lacking_labels(self, kind: Kind) -> list[str]:
        """`rack` is had by a node with `rack=a3`."""
        had = kind.labels | {label.partition("=")[0] for label in kind.labels}
        return [label for label in self.labels if label not in had]


@lru_cache(1024)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", text.lower()))
