"""The values of the observables at which something is computed."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import constant, named, take
from limitscan.model.spec import Integers

_TRACED = "<observable "
# In a trace, this stands for a part that can be computed at given numbers only.
OPAQUE = named(f"{_TRACED}in a table>")


def traced(observable: str) -> Expr:
    """Return an observable as a symbol. What is computed there shows a pdf's form, and is never evaluated."""
    return named(f"{_TRACED}{observable}>")


def is_symbol(expression: Expr) -> bool:
    return isinstance(expression.step, str) and expression.step.startswith(_TRACED)


class Places:
    """Rows, with a column for each observable."""

    def __init__(self, columns: Mapping[str, Expr]) -> None:
        self.columns = columns
        self.size = max((column.size for column in columns.values()), default=1)
        self.is_traced = any(map(is_symbol, columns.values()))
        self._fewer: dict[frozenset[str], tuple[Places, Integers | None]] = {}

    def only(self, names: frozenset[str]) -> tuple[Places, Integers | None]:
        """Return the places in some of the observables. Where repeated rows are left out, also say where each went.

        So a function of one observable costs one side of a grid, and not its area.
        """
        names = names.intersection(self.columns)
        if len(names) == len(self.columns):
            return self, None
        if names not in self._fewer:
            self._fewer[names] = self._without_repeats({n: c for n, c in self.columns.items() if n in names})
        return self._fewer[names]

    def taken(self, rows: Integers, **more: Expr) -> Places:
        return Places({name: take(column, rows) for name, column in self.columns.items()} | more)

    @staticmethod
    def _without_repeats(columns: dict[str, Expr]) -> tuple[Places, Integers | None]:
        if not columns:
            return NOWHERE, None
        (name, column), *others = columns.items()
        if others or column.value is None:
            return Places(columns), None
        values, rows = np.unique(column.value, return_inverse=True)
        return Places({name: constant(values)}), rows


NOWHERE = Places({})
