"""Queries whose SQL is worked out once. For a few rows, that is most of what Django spends on one."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from datetime import UTC, datetime
from functools import wraps
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet

P = ParamSpec("P")
Row = TypeVar("Row")

MOST_LISTED = 16  # a longer list is left to Django, since each length has its own SQL
_UNUSUAL = 2_000_000_000


def prepared(build: Callable[P, QuerySet[Any, Row]]) -> Callable[P, list[Row]]:
    """`build` may only compare fields with its arguments: text, ids and times, or collections of one."""
    plans: dict[tuple[object, ...], _Plan] = {}

    @wraps(build)
    def rows(*args: P.args, **kwargs: P.kwargs) -> list[Row]:
        listed = [list(each) if _is_listing(each) else [each] for each in args]  # type: ignore[call-overload]
        if kwargs or not all(0 < len(values) <= MOST_LISTED for values in listed):
            return list(build(*args, **kwargs))
        shape = tuple(tuple(map(type, values)) for values in listed)
        if shape not in plans:
            numbers = itertools.count()
            blanks = [[_blank(value, next(numbers)) for value in values] for values in listed]
            given = [own if _is_listing(arg) else own[0] for arg, own in zip(args, blanks, strict=True)]
            plans[shape] = _Plan(build(*given), list(itertools.chain(*blanks)))  # type: ignore[call-arg, arg-type]
        return list(plans[shape].run(list(itertools.chain(*listed))))

    return rows


class _Plan:
    def __init__(self, query: QuerySet[Any, Any], blanks: list[object]) -> None:
        self._iterable: Callable[[Any], Iterable[Any]] = query._iterable_class  # type: ignore[assignment]
        self._compiler = query.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._parameters = self._compiler.as_sql()
        self._converters = self._compiler.get_converters([each[0] for each in self._compiler.select])
        numbers = {_adapted(blank): number for number, blank in enumerate(blanks)}
        self._gaps = {at: numbers[each] for at, each in enumerate(self._parameters) if each in numbers}
        if len(set(self._gaps.values())) < len(blanks):
            raise TypeError(f"a prepared query does not use each argument as it is: {self._sql}")

    def run(self, values: list[object]) -> Iterator[Any]:
        parameters = list(self._parameters)
        for at, number in self._gaps.items():
            parameters[at] = _adapted(values[number])
        compiler: Any = copy(self._compiler)
        compiler.connection = connections[DEFAULT_DB_ALIAS]  # this thread's
        compiler.as_sql = lambda: (self._sql, parameters)
        compiler.get_converters = lambda _: self._converters
        query = SimpleNamespace(get_compiler=lambda *args, **kwargs: compiler)
        rows: Any = SimpleNamespace(db=DEFAULT_DB_ALIAS, query=query, _known_related_objects={})
        return iter(self._iterable(rows))


def _is_listing(argument: object) -> bool:
    return not isinstance(argument, str) and isinstance(argument, Collection)


def _blank(value: object, number: int) -> object:
    """Of the same type, and like no constant in a query."""
    blanks = {str: f"<{number}>", int: _UNUSUAL + number, datetime: datetime.fromtimestamp(number, UTC)}
    return blanks[type(value)]


def _adapted(value: Any) -> Any:
    is_time = isinstance(value, datetime)
    return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(value) if is_time else value
