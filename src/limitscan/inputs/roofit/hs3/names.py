"""What the names in an HS3 file stand for: functions, distributions, variables or numbers."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from math import inf, isfinite
from typing import Any

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Binning, Lazy, Node, Variable
from limitscan.inputs.roofit.hs3.entries import Entry, binning

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def number(value: float) -> Variable:
    return Variable(repr(value), value, is_constant=True, kind="RooConstVar")


def deferred(name: str, kind: str, members: Callable[[], dict[str, Any]]) -> Node:
    """Return a node whose members are looked up on first use, so that making it never makes its inputs."""
    return Node(name, kind, Lazy(members, lambda member: member))


class Names:
    """The nodes of a file by name.

    A variable is described in pieces: by `axes`, which give ranges and bins, the later ones overriding the earlier,
    and by `values`. `follows_root` says that ROOT wrote the file, whose formulas are then C++.
    """

    def __init__(self, axes: list[Entry], values: dict[str, Entry], *, follows_root: bool) -> None:
        self.nodes: dict[str, Node] = {}
        self.follows_root = follows_root
        self._values = values
        self._axes: dict[str, list[Entry]] = {}
        for axis in axes:
            self._axes.setdefault(axis.name, []).append(axis)

    def __contains__(self, name: str) -> bool:
        return name in self.nodes or name in self._axes or name in self._values

    def add_variables(self) -> None:
        """Make the variables that no HistFactory modifier has made with defaults of its own."""
        for name in (*self._values, *self._axes):
            self.variable(name)

    def variable(
        self, name: str, value: float | None = None, low: float = -inf, high: float = inf, *, is_constant: bool = False
    ) -> Node:
        """Return the node of a name. If there is none, make a variable, with these defaults for what the file omits."""
        if name not in self.nodes:
            bins, point = Binning() if name in self._axes else Binning(low, high), self._values.get(name)
            for axis in (*([point] if point else ()), *self._axes.get(name, ())):
                bins = binning(axis, bins)
            if value is None:
                value = (
                    (bins.low + bins.high) / 2 if isfinite(bins.high - bins.low) else min(max(0, bins.low), bins.high)
                )
            if point:
                value, is_constant = point.get("value", float, value), point.get("const", bool, False)
            error = point.get("err", float, 0.0) if point else 0.0
            self.nodes[name] = Variable(name, float(value), bins, is_constant=is_constant, error=error)
        return self.nodes[name]

    def resolve(self, entry: Entry, reference: str | float) -> Node:
        if isinstance(reference, str) and reference in self:
            return self.variable(reference)
        if isinstance(reference, str) and not _NUMBER.fullmatch(reference):
            raise InputError(f"{entry.where} refers to {reference}, which the file does not define.")
        return number(float(reference))

    def link(self, entry: Entry, key: str) -> Node:
        return self.resolve(entry, entry.get(key, str | float))

    def links(self, entry: Entry, key: str) -> tuple[Node, ...]:
        references = entry.get(key, list[str | float] | str, [])
        return tuple(map(partial(self.resolve, entry), [references] if isinstance(references, str) else references))
