"""What changed between two runs, in their inputs and in their limits."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limitscan.errors import InputError
from limitscan.outputs.documents.summary.listing import first_lines
from limitscan.outputs.limits import Limits
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number
from limitscan.words import counted

CURVES = ("observed", "expected")
_SAME = 1e-3  # a smaller relative change is within the fits' precision
_ERRORS = 3.0  # a change from toys counts beyond this many of its errors
_MOST_LINES, _LONGEST_VALUE = 30, 60


@dataclass(frozen=True, eq=False)
class Pair:
    """One combination's limits by one method in both runs. Arrays have an entry for each point of the new one."""

    old: Limits
    new: Limits
    in_old: np.ndarray  # each point's position there, or -1

    def _from_old(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.in_old >= 0, values[self.in_old], np.nan)

    @cached_property
    def in_quantity(self) -> bool:
        """Whether the limits are compared in the quantity, which stays if only the meaning of μ = 1 has changed."""
        old, new = (limits.run.presentation.quantity for limits in (self.old, self.new))
        return bool(old and new and (old.unit, old.power) == (new.unit, new.power))

    def values(self, curve: str) -> tuple[np.ndarray, np.ndarray]:
        old, new = (
            one.in_quantity(one.values(curve)) if self.in_quantity else one.values(curve)
            for one in (self.old, self.new)
        )
        return self._from_old(old), new

    def ratio(self, curve: str) -> np.ndarray:
        old, new = self.values(curve)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(old == new, 1.0, new / old)

    def error(self, curve: str) -> np.ndarray:
        """Return the relative numerical error of the ratio."""
        with np.errstate(divide="ignore", invalid="ignore"):
            old, new = (np.nan_to_num(one.values(f"{curve}_error") / one.values(curve)) for one in (self.old, self.new))
        quantity = self.new.run.presentation.quantity
        return np.hypot(self._from_old(old), new) / (abs(quantity.power) if quantity and self.in_quantity else 1)

    def lines(self) -> Iterator[str]:
        if self.old.kind != self.new.kind:
            yield f"was a {self.old.kind}, and is a {self.new.kind}"
        for curve in CURVES:
            if (known := ~np.isnan(ratio := self.ratio(curve))).any():
                yield f"{curve}: {self._change(ratio, known, self.error(curve))}"
            elif self.old.has(curve) != self.new.has(curve):
                yield f"{curve}: only in the {'old' if self.old.has(curve) else 'new'} run"
        had_failed = self._from_old(1.0 * self.old.failed)
        yield from self._points("newly failed", self.new.failed & (had_failed == 0))
        yield from self._points("no longer failed", self.new.answered & (had_failed == 1))
        for theory in filter(self.old.predictions.__contains__, self.new.predictions):
            curve = "observed" if self.old.has("observed") and self.new.has("observed") else "expected"
            old, new = (one.margins(curve, one.predictions[theory].mu).max(axis=0) for one in (self.old, self.new))
            yield from self._points(f"{theory} is newly excluded ({curve})", (new > 0) & (self._from_old(old) <= 0))
            yield from self._points(f"{theory} is no longer excluded ({curve})", (new <= 0) & (self._from_old(old) > 0))

    def _change(self, ratio: np.ndarray, known: np.ndarray, error: np.ndarray) -> str:
        changed = known & (np.abs(ratio - 1) > np.maximum(_SAME, _ERRORS * error))
        if not changed.any():
            return f"the same at {counted(int(known.sum()), 'point')}, within their numerical errors"
        low, high = (
            f"{number(ratio[point], 4)}{self._at(point)}" for point in (np.nanargmin(ratio), np.nanargmax(ratio))
        )
        extent = low if low == high else f"from {low} to {high}"
        return f"changed at {changed.sum():,} of {counted(int(known.sum()), 'point')}; new / old is {extent}"

    def _at(self, point: Any) -> str:
        place = self.new.run.describe(self.new.run.coordinates(int(point)))
        return f" ({place})" if place else ""

    def _points(self, what: str, which: np.ndarray) -> Iterator[str]:
        if which.any():
            first = self._at(which.argmax()).replace("(", "(first: ", 1)
            yield f"{what} at {counted(int(which.sum()), 'point')}{first}"

    def table(self) -> pd.DataFrame:
        run, cells = self.new.run, dict[str, Any](combination=self.new.combination, method=self.new.method)
        for curve in CURVES:
            cells |= zip((f"{curve}_old", f"{curve}_new"), self.values(curve), strict=True)
            cells |= {
                f"{curve}_ratio": self.ratio(curve),
                f"{curve}_ratio_error": self.ratio(curve) * self.error(curve),
            }
        rows = run.points.assign(**{run.column(name): values for name, values in cells.items()})
        return rows[self.new.present & (self._from_old(1.0 * self.old.present) == 1)]


class Comparison:
    def __init__(self, old: FinishedRun, new: FinishedRun) -> None:
        if set(old.axes) != set(new.axes):
            axes = [", ".join(run.axes) or "none" for run in (old, new)]
            raise InputError(f"{old.folder} has the axes {axes[0]}, and {new.folder} has {axes[1]}. Name them alike.")
        self.old, self.new = old, new
        self._in_old = old.positions(new.points)
        self._before, self._after = (
            {(x.combination, x.method): x for x in Limits.read(run, "limits")} for run in (old, new)
        )
        if len(self._before) == len(self._after) == 1:  # whatever they are called
            self._before = dict(zip(self._after, self._before.values(), strict=True))
        self.pairs = [
            Pair(self._before[key], limits, self._in_old)
            for key, limits in self._after.items()
            if key in self._before and self._before[key].tests_only == limits.tests_only
        ]

    def words(self) -> str:
        old, new = (run.presentation.provenance for run in (self.old, self.new))
        files = (dict.fromkeys(one.inputs, "") for one in (old, new))
        changed = [f"{name}: changed" for name, digest in new.inputs.items() if old.inputs.get(name, digest) != digest]
        sections = {
            "Config": _changes(dict(_flat(old.config)), dict(_flat(new.config))),
            "Input files": ["not compared: a blind run keeps no digests"]
            if self._is_blind
            else changed + _changes(*files),
            "Versions": _changes(old.versions, new.versions),
            "Points": list(self._point_lines()),
        }
        sections |= {f"{pair.new.combination}, {pair.new.method}": list(pair.lines()) for pair in self.pairs}
        for side, found in (("old", self._before), ("new", self._after)):
            paired = [getattr(pair, side) for pair in self.pairs]
            if alone := [f"{one.combination}, {one.method}" for one in found.values() if one not in paired]:
                sections[f"Limits in the {side} run alone"] = alone
        lines = []
        for title, found_lines in sections.items():
            shown = first_lines(found_lines, "the two runs", _MOST_LINES)
            lines += [title, *(f"  {line}" for line in shown)] if shown else [f"{title}: the same"]
        return "\n".join(lines)

    @property
    def _is_blind(self) -> bool:
        return self.old.presentation.blind or self.new.presentation.blind

    def _point_lines(self) -> Iterator[str]:
        added = self._in_old < 0
        if added.any():
            yield f"{added.sum():,} added"
        if removed := len(self.old.points) - int((~added).sum()):
            yield f"{removed:,} removed"


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each setting's key, as in messages, and its value. A list of numbers or names is one value."""
    if isinstance(value, dict) and value:
        for name, part in value.items():
            yield from _flat(part, f"{key}.{name}".removeprefix("."))
    elif isinstance(value, list) and any(isinstance(part, dict | list) for part in value):
        for index, part in enumerate(value):
            yield from _flat(part, f"{key}[{index}]")
    elif key:
        yield key, json.dumps(value, ensure_ascii=False)


def _changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    lines = []
    for key in dict.fromkeys([*new, *old]):
        if key not in old or key not in new:
            value = new.get(key) or old.get(key) or ""
            lines.append(f"{key}: {'added' if key in new else 'removed'} {_part(value, 0)}".rstrip())
        elif old[key] != new[key]:
            start = next((k for k, (a, b) in enumerate(zip(old[key], new[key], strict=False)) if a != b), 0)
            lines.append(f"{key}: {_part(old[key], start)} → {_part(new[key], start)}")
    return lines


def _part(value: str, middle: int) -> str:
    """Return a long value around one place."""
    start = max(min(middle - _LONGEST_VALUE // 2, len(value) - _LONGEST_VALUE), 0)
    return "…" * (start > 0) + value[start : start + _LONGEST_VALUE] + "…" * (start + _LONGEST_VALUE < len(value))
